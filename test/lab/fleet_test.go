//go:build lab

package lab_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
)

// siteAddress is where the guide has `waybill serve` listen.
const siteAddress = hostAddress + ":5000"

// A fleet is the guide's cluster: three control-plane nodes and then three workers, each on a machine.
type fleet struct {
	t        *testing.T
	lab      *lab
	machines []*machine
	// web is the image of the workload.
	web string
	// dir is the working folder at the site, variables are its shell's, and server is its `waybill serve`.
	dir       string
	variables []string
	server    *exec.Cmd
}

func (f *fleet) controlPlane() []*machine { return f.machines[:3] }

// kubectl is run on a machine, since the lab's own clock and credentials do not move on with the cluster's.
const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 30s "

// kubectl runs on the first node until it succeeds, and returns its output.
func (f *fleet) kubectl(arguments string) (output string) {
	f.t.Helper()
	eventually(f.t, "kubectl "+arguments+" has succeeded", func() error {
		o := f.machines[0].try(kubectl + arguments)
		output = o.stdout
		return o.err()
	})
	return output
}

func (f *fleet) get(list any, arguments string) error {
	o := f.machines[0].try(kubectl + "get --output json " + arguments)
	if o.code != 0 {
		return o.err()
	}
	return json.Unmarshal([]byte(o.stdout), list)
}

// together runs a script on several machines at once. It must succeed on all.
func (f *fleet) together(machines []*machine, script string) {
	f.t.Helper()
	errs := make([]error, len(machines))
	var all sync.WaitGroup
	for i, m := range machines {
		all.Go(func() {
			o, err := m.exchange(script, patience)
			errs[i] = errors.Join(err, o.err())
			if said := o.stdout + o.stderr; said != "" {
				f.t.Logf("%s: %s", m.name, said)
			}
		})
	}
	all.Wait()
	check(f.t, errors.Join(errs...))
}

// now returns the time on a machine's clock.
func (m *machine) now() time.Time {
	seconds, err := strconv.ParseInt(m.run("date +%s"), 10, 64)
	check(m.t, err)
	return time.Unix(seconds, 0)
}

// awaitWorking waits until every node is Ready and the whole cluster works. What nodes said before this call does not count.
func (f *fleet) awaitWorking(p programs) {
	f.t.Helper()
	since := f.machines[0].now()
	eventually(f.t, "every node is Ready", func() error { return errors.Join(f.nodesAreReady(p), f.leasesAreNewer(since)) })
	// A new pod takes the controller manager, the scheduler, a kubelet and the pod network.
	name := fmt.Sprint("web-", since.Unix())
	f.kubectl("delete deployment,service --field-selector metadata.name!=kubernetes")
	f.kubectl("create deployment " + name + " --replicas 2 --image " + f.web + " -- web :80")
	address := f.kubectl("expose deployment " + name + " --port 80 --output jsonpath={.spec.clusterIP}")
	eventually(f.t, "every pod is ready", f.podsAreReady)
	eventually(f.t, "every node reaches the Service, whose pods reach DNS", func() error {
		for _, m := range f.machines {
			if got := m.fetch(address, "/?kubernetes.default"); !strings.Contains(got, "hello from a stand-in") {
				return fmt.Errorf("%s got %q", m.name, got)
			}
		}
		return nil
	})
	eventually(f.t, "each API server reaches the kubelets, and etcd is whole", func() (err error) {
		for i, m := range f.controlPlane() {
			err = errors.Join(err, m.try(kubectl+"get --raw /api/v1/nodes/"+f.machines[3+i].name+"/proxy/healthz").err())
		}
		members := f.machines[0].try(". /etc/kubernetes/etcdctl.env; etcdctl endpoint health --cluster >&2; etcdctl member list")
		return errors.Join(err, members.err(), unless(strings.Count(members.stdout, ", false") == 3, "etcd has %s", members.stdout))
	})
}

func (f *fleet) nodesAreReady(p programs) error {
	var nodes corev1.NodeList
	if err := f.get(&nodes, "nodes"); err != nil || len(nodes.Items) != len(f.machines) {
		return fmt.Errorf("there are %d (%w)", len(nodes.Items), err)
	}
	for _, node := range nodes.Items {
		info := node.Status.NodeInfo
		if !isReady(node) || node.Spec.Unschedulable || info.KubeletVersion != p.kubernetes ||
			!strings.HasSuffix(info.ContainerRuntimeVersion, p.containerd) {
			return fmt.Errorf("%s has %v, %v and %v", node.Name, node.Spec, info, node.Status.Conditions)
		}
	}
	return nil
}

// leasesAreNewer checks that the kubelets, the scheduler and the controller manager can still write.
func (f *fleet) leasesAreNewer(since time.Time) error {
	var leases coordinationv1.LeaseList
	err := f.get(&leases, "leases --all-namespaces")
	names := []string{"kube-scheduler", "kube-controller-manager"}
	for _, m := range f.machines {
		names = append(names, m.name)
	}
	for _, name := range names {
		renewed := slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
			return lease.Name == name && lease.Spec.RenewTime.After(since)
		})
		err = errors.Join(err, unless(renewed, "%s has not renewed its lease", name))
	}
	return err
}

func (f *fleet) podsAreReady() error {
	var pods corev1.PodList
	err := f.get(&pods, "pods --all-namespaces")
	for _, pod := range pods.Items {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		err = errors.Join(err, unless(ready, "%s has %v", pod.Name, pod.Status.ContainerStatuses))
	}
	return err
}
