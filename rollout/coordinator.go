package rollout

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/internal/kube"
)

const (
	configMaps = "namespaces/" + namespace + "/configmaps"
	slotsName  = desiredName + "-slots"
	slotsPath  = configMaps + "/" + slotsName
	slotsKey   = "slots.json"
)

// A slotTable records which nodes hold a slot. Every write is conditional on the resource version that the writer read, so the budget
// holds however many coordinators write. Slots never expire.
type slotTable struct {
	Version int `json:"version"`
	// Paused is true if an operator has paused the rollout.
	Paused bool `json:"paused,omitempty"`
	// Coordinators are the nodes whose agents grant slots. The first is active, and the others are on standby.
	Coordinators []string `json:"coordinators,omitempty"`
	// Term is the last desired digest that a coordinator processed. If it differs from the desired digest, no coordinator is running.
	Term  string `json:"term,omitempty"`
	Slots []slot `json:"slots,omitempty"`
	// History holds the digests that nodes have run, oldest first. Allow.Revert permits a return to them.
	History []string `json:"history,omitempty"`
}

// A slot allows a node to be unavailable during one turn, and to apply one digest.
type slot struct {
	Node   string `json:"node"`
	Turn   int    `json:"turn"`
	Digest string `json:"digest,omitempty"`
}

// readSlotTable parses the slot table's ConfigMap, which may be nil.
func readSlotTable(stored *kube.ConfigMap) (slotTable, error) {
	table := slotTable{Version: formatVersion}
	if stored == nil || stored.Data[slotsKey] == "" {
		return table, nil
	}
	err := decode("ConfigMap "+namespace+"/"+slotsName, stored.Data[slotsKey], &table)
	return table, err
}

func (table slotTable) slotOf(node string) (slot, bool) {
	i := slices.IndexFunc(table.Slots, func(s slot) bool { return s.Node == node })
	if i < 0 {
		return slot{}, false
	}
	return table.Slots[i], true
}

// lead makes a node the first coordinator.
func (table *slotTable) lead(node string) {
	others := slices.DeleteFunc(slices.Clone(table.Coordinators), func(name string) bool { return name == node })
	table.Coordinators = append([]string{node}, others[:min(len(others), coordinatorCount-1)]...)
}

// noticeLabel returns the label that is on the slot table while the table concerns a node. Each agent watches the table by its own label,
// so the API server sends a change only to the few nodes that need it.
func noticeLabel(node string) string {
	return fmt.Sprintf("waybill.dev/for-%.12x", sha256.Sum256([]byte(node)))
}

// store returns the ConfigMap that should replace stored, or nil if stored is up to date. A node that has begun to use its slot needs no
// notice label.
func (table slotTable) store(stored *kube.ConfigMap, begun func(node string) bool) *kube.ConfigMap {
	text, _ := json.Marshal(table) // Strings, numbers and booleans always encode.
	next := kube.NewConfigMap(namespace, slotsName)
	next.ResourceVersion = stored.ResourceVersion
	next.Data, next.Labels = map[string]string{slotsKey: string(text)}, map[string]string{}
	for _, node := range table.Coordinators {
		next.Labels[noticeLabel(node)] = ""
	}
	for _, s := range table.Slots {
		if !begun(s.Node) {
			next.Labels[noticeLabel(s.Node)] = ""
		}
	}
	for label := range next.Labels {
		if _, ok := stored.Labels[label]; !ok {
			return next
		}
	}
	if stored.Data[slotsKey] == string(text) {
		return nil
	}
	return next
}

// editSlotTable applies edit to the slot table in one write, and starts again on a conflict. If edit returns false, nothing is written.
func editSlotTable(ctx context.Context, client *kube.Client, edit func(*slotTable) (bool, error)) error {
	return kube.Retry(ctx, kube.Backoff(batchDelay/4, standbyDelay), func() (bool, error) {
		err := editSlotTableOnce(ctx, client, edit)
		return !apierrors.IsConflict(err), err
	})
}

func editSlotTableOnce(ctx context.Context, client *kube.Client, edit func(*slotTable) (bool, error)) error {
	stored, err := client.ConfigMap(ctx, slotsPath)
	if err == nil && stored == nil {
		// This creates the ConfigMap. The field manager owns no field, so it erases nothing if another writer was first.
		err = client.Apply(ctx, slotsPath, "waybill-slots", kube.NewConfigMap(namespace, slotsName), &stored)
	}
	if err != nil {
		return err
	}
	table, err := readSlotTable(stored)
	if err != nil {
		return err
	}
	write, err := edit(&table)
	if err != nil || !write {
		return err
	}
	next := table.store(stored, func(string) bool { return false })
	if next == nil {
		return nil
	}
	return client.Replace(ctx, slotsPath, next, nil)
}

const (
	// batchDelay is how long a coordinator collects changes, so that several make one write.
	batchDelay = 100 * time.Millisecond
	// standbyDelay is how long a coordinator on standby waits for the one ranked before it to make a write.
	standbyDelay = 5 * time.Second
)

// ensureCoordinator makes this node a coordinator, unless another coordinator is running.
func (a *agent) ensureCoordinator(ctx context.Context, digest string) error {
	// Give a running coordinator time to see a new digest. The jitter keeps the nodes from all writing at once.
	if err := kube.Sleep(ctx, wait.Jitter(time.Second, 1)); err != nil {
		return err
	}
	return a.retryRequests(ctx, func() error {
		return editSlotTable(ctx, a.client, func(table *slotTable) (bool, error) {
			if table.Term == digest {
				if found, err := a.anyAlive(ctx, table.Coordinators, digest); found || err != nil {
					return false, err
				}
			}
			table.lead(a.Node)
			table.Term = digest
			return true, nil
		})
	})
}

// anyAlive reports whether any of the named nodes exists and is ready. If this node is not ready either, existing is enough.
// If no digest is desired, only agents that know of tasks count, because the others then grant no slots.
func (a *agent) anyAlive(ctx context.Context, names []string, digest string) (bool, error) {
	for _, name := range names {
		var node nodeInfo
		err := a.client.Get(ctx, "nodes/"+name, &node)
		switch self := a.self.Get(a.Node); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, err
		case digest == "" && len(node.report.Tasks) == 0:
		case !node.Down() || (self != nil && self.Down()):
			return true, nil
		}
	}
	return false, nil
}

// rank returns the node's index among the coordinators, or -1 if it is not one.
func (a *agent) rank() int {
	table, _ := readSlotTable(a.slots.Get(slotsName))
	return slices.Index(table.Coordinators, a.Node)
}

// coordinate grants slots whenever the slot table lists this node as a coordinator. Only then does the agent watch the other nodes.
func (a *agent) coordinate(ctx context.Context) {
	for a.changed.Until(ctx, func() bool { return a.rank() >= 0 }) == nil && ctx.Err() == nil {
		a.Logger.Info("coordinating the rollout")
		nodes := kube.NewInformer[*nodeInfo](a.client, kube.Query{Path: "nodes"}, a.warn, &a.fleetChanged)
		endTerm := kube.InBackground(ctx, nodes.Run)
		a.nodes.Store(nodes)
		for a.rank() >= 0 && ctx.Err() == nil {
			// Retry fails only when ctx is done, which ends the loop.
			_ = kube.Retry(ctx, kube.Backoff(batchDelay, 2*standbyDelay), func() (bool, error) {
				err := a.writeWhenDue(ctx, nodes)
				if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) {
					a.warn(err)
				}
				return err == nil || a.rank() < 0, nil
			})
		}
		a.nodes.Store(nil)
		endTerm()
	}
}

// writeWhenDue waits until the slot table needs an update, and writes it unless another coordinator does so first.
func (a *agent) writeWhenDue(ctx context.Context, nodes *kube.Informer[*nodeInfo]) error {
	changed := a.fleetChanged.Next()
	var poll <-chan time.Time
	if a.refreshAddons(ctx) {
		poll = time.After(addonsInterval)
	}
	due := a.nextSlotTable(nodes)
	if due == nil {
		select {
		case <-poll:
		case <-changed:
		case <-ctx.Done():
		}
		return kube.Sleep(ctx, batchDelay)
	}
	if rank := a.rank(); rank > 0 {
		if err := kube.Sleep(ctx, time.Duration(rank)*standbyDelay); err != nil {
			return err
		}
		version := due.ResourceVersion
		due = a.nextSlotTable(nodes)
		if due == nil || due.ResourceVersion != version {
			return nil
		}
	}
	written := &kube.ConfigMap{}
	err := a.client.Replace(ctx, slotsPath, due, written)
	if err == nil {
		a.slots.Put(written)
	}
	return err
}

// nextSlotTable returns the slot table's ConfigMap as it should be, or nil if it is up to date.
func (a *agent) nextSlotTable(nodes *kube.Informer[*nodeInfo]) *kube.ConfigMap {
	stored := a.slots.Get(slotsName)
	table, err := readSlotTable(stored)
	if err != nil || !slices.Contains(table.Coordinators, a.Node) || !nodes.Synced() || !a.desired.Synced() {
		return nil
	}
	// Slots are freed even if there is no valid desired state.
	desired, _ := a.desiredState()
	f := newFleet(desired, nodes.All())
	f.addons = a.addons.Load()
	table.Term, table.Slots, table.Coordinators = desired.Digest, f.schedule(table), f.electCoordinators(table.Coordinators, a.Node)
	table.History = f.extendHistory(table.History)
	if table.store(stored, f.begun) == nil {
		return nil
	}
	table.lead(a.Node)
	return table.store(stored, f.begun)
}
