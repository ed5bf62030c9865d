package rollout

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/rollout/internal/kube"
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
