package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/node"
)

const (
	serverFormat = 1
	// followTime is how long the nodes' timers are given to learn of a new API server.
	followTime = 10 * time.Minute
)

// serverRecords lists, by name, the control-plane nodes that have joined or been removed. It holds only those changes, so a server that a
// site has put into a node's list itself stays there.
type serverRecords map[string]serverRecord

type serverRecord struct {
	Format  int    `json:"format"`
	Address string `json:"address"`
	Removed bool   `json:"removed,omitempty"`
	// Added is when the node joined, if the other nodes did not list it yet.
	Added time.Time `json:"added,omitzero"`
}

func serversObject() kube.Object {
	return kube.Object{
		APIVersion: "v1", Kind: "ConfigMap", Metadata: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "waybill-api-servers"},
	}
}

// recordServer tells all nodes that a control-plane node has joined or been removed.
func recordServer(ctx context.Context, admin *kube.Client, name string, record serverRecord) error {
	record.Format = serverFormat
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	object := serversObject()
	for _, o := range kube.ReadableBy(object, "waybill:read-api-servers", kube.Refer("Group", "system:nodes")) {
		if err := admin.ApplyObject(ctx, o, nil); err != nil {
			return err
		}
	}
	object.Data = map[string]string{name: string(text)}
	return admin.Merge(ctx, object.Path(), object, nil)
}

func readServers(ctx context.Context, client *kube.Client) (serverRecords, error) {
	var object kube.Object
	// Until the first record, there is no right to read them either.
	if err := client.Get(ctx, serversObject().Path(), &object); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("reading which control-plane nodes have joined or left: %w", err)
	}
	records := serverRecords{}
	for name, text := range object.Data {
		var record serverRecord
		err := json.Unmarshal([]byte(text), &record)
		if record.Format > serverFormat {
			err = fmt.Errorf("it has format %d, and this agent reads format %d; upgrade it", record.Format, serverFormat)
		} else if err == nil && net.ParseIP(record.Address) == nil {
			err = errors.New("it has no IP address")
		}
		if err != nil {
			return nil, fmt.Errorf("the key %s of the ConfigMap %s in kube-system: %w", name, object.Metadata.Name, err)
		}
		records[name] = record
	}
	return records, nil
}

// update returns the list with the recorded changes. If they make no difference, or would leave no server, it returns the list itself.
func (r serverRecords) update(list memberList) memberList {
	next := slices.DeleteFunc(slices.Clone(list), func(m member) bool { return r[m.name].Removed || r.removedAt(m.address) != "" })
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if record := r[name]; !record.Removed && !next.hasAddress(record.Address) {
			next = next.with(member{name, record.Address})
		}
	}
	isNew := func(m member) bool { return !list.hasAddress(m.address) }
	if len(next) == 0 || (len(next) == len(list) && !slices.ContainsFunc(next, isNew)) {
		return list
	}
	return next
}

// removedAt returns the name of a removed node that had the address, or "".
func (r serverRecords) removedAt(address string) string {
	for name, record := range r {
		if record.Removed && record.Address == address {
			return name
		}
	}
	return ""
}

// MaintainOptions configures [Agent.Maintain].
type MaintainOptions struct {
	node.MaintainOptions
	// Kubeconfig is the file with the node's own credentials. If it is set, the fact api_servers follows the cluster.
	Kubeconfig string
}

// Maintain does what [node.Node.Maintain] does. It then brings the fact api_servers up to date with the control-plane nodes that have
// joined or been removed, both in the installed releases and in the host's settings.
func (a *Agent) Maintain(ctx context.Context, options MaintainOptions) error {
	err := a.Node.Maintain(ctx, options.MaintainOptions)
	if options.Kubeconfig == "" {
		return err
	}
	return errors.Join(err, a.followServers(ctx, options.Kubeconfig))
}

func (a *Agent) followServers(ctx context.Context, kubeconfig string) error {
	config, err := loadKubeconfig(kubeconfig)
	if err != nil {
		return err
	}
	client, err := kube.NewDirect(config)
	if err != nil {
		return err
	}
	defer client.Close()
	records, err := readServers(ctx, client)
	if err != nil {
		return err
	}
	errs := a.followInSettings(records)
	releases, err := a.Node.Status()
	for _, release := range releases {
		installed := parseMembers(release.Facts[serversFact])
		next := records.update(installed)
		if len(installed) == 0 || slices.Equal(next, installed) {
			continue
		}
		a.options.Logger.Info("The control plane has changed, so " + serversFact + " becomes " + next.String())
		_, err := a.Node.Amend(ctx, node.AmendOptions{Release: release.Name, Fact: serversFact, Value: next.String(), Unattended: true})
		errs = errors.Join(errs, err)
	}
	return errors.Join(err, errs)
}

// followInSettings keeps the next apply from bringing the old list back, or from asking a removed node for the cluster's version.
func (a *Agent) followInSettings(records serverRecords) error {
	file, err := loadSettings(a.options.Root)
	listed := parseMembers(file.Facts[serversFact].Value)
	next := records.update(listed)
	if err != nil || len(listed) == 0 || slices.Equal(next, listed) {
		return err
	}
	facts := map[string]string{serversFact: next.String()}
	endpoint, _ := hostPort(file.Facts[endpointFact].Value)
	if host, port, err := net.SplitHostPort(endpoint); err == nil && listed.hasAddress(host) && !next.hasAddress(host) {
		// A control-plane node takes its own API server.
		own := file.Facts[addressFact].Value
		if !next.hasAddress(own) {
			own = next[0].address
		}
		facts[endpointFact] = "https://" + net.JoinHostPort(own, port)
	}
	return a.editSettings(facts, nil)
}
