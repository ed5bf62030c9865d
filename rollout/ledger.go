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
	configMaps = "namespaces/" + Namespace + "/configmaps"
	ledgerName = Name + "-slots"
	ledgerPath = configMaps + "/" + ledgerName
	ledgerKey  = "slots.json"
)

// A ledger says who holds a slot. Every write is of a version that the writer has read,
// so the budget holds however many write, and nothing in it expires.
type ledger struct {
	Version int `json:"version"`
	// Paused is an operator's pause.
	Paused bool `json:"paused,omitempty"`
	// Coordinators are the nodes whose agents hand out slots. The first acts, and the others stand by.
	Coordinators []string `json:"coordinators,omitempty"`
	// Term is the last desired digest that a coordinator processed. If it differs from the desired digest, no coordinator is running.
	Term  string `json:"term,omitempty"`
	Slots []slot `json:"slots,omitempty"`
	// History holds the digests that nodes have run, oldest first. A revert in Git may go back to them.
	History []string `json:"history,omitempty"`
}

// A slot lets a node be unavailable for one of its turns, and start on one digest.
type slot struct {
	Node   string `json:"node"`
	Turn   int    `json:"turn"`
	Digest string `json:"digest,omitempty"`
}

// readLedger reads a ConfigMap, which may be nil.
func readLedger(stored *kube.ConfigMap) (ledger, error) {
	l := ledger{Version: formatVersion}
	if stored == nil || stored.Data[ledgerKey] == "" {
		return l, nil
	}
	_, err := decode("ConfigMap "+Namespace+"/"+ledgerName, stored.Data[ledgerKey], &l)
	return l, err
}

func (l ledger) slotOf(node string) (slot, bool) {
	i := slices.IndexFunc(l.Slots, func(s slot) bool { return s.Node == node })
	if i < 0 {
		return slot{}, false
	}
	return l.Slots[i], true
}

// lead makes a node the first coordinator.
func (l *ledger) lead(node string) {
	others := slices.DeleteFunc(slices.Clone(l.Coordinators), func(name string) bool { return name == node })
	l.Coordinators = append([]string{node}, others[:min(len(others), coordinatorCount-1)]...)
}

// noticeLabel is on the ledger while it has news for a node. An agent watches the ledger
// by its own label, so a change is sent to the few whom it concerns and not to the fleet.
func noticeLabel(node string) string {
	return fmt.Sprintf("waybill.dev/for-%.12x", sha256.Sum256([]byte(node)))
}

// store returns the ConfigMap that replaces stored, or nil if that says all there is to say.
// Holders that have begun their turn need no more news.
func (l ledger) store(stored *kube.ConfigMap, begun func(node string) bool) *kube.ConfigMap {
	text, _ := json.Marshal(l) // It holds only text, numbers and booleans.
	next := kube.NewConfigMap(Namespace, ledgerName)
	next.ResourceVersion, next.Data, next.Labels = stored.ResourceVersion, map[string]string{ledgerKey: string(text)}, map[string]string{}
	for _, node := range l.Coordinators {
		next.Labels[noticeLabel(node)] = ""
	}
	for _, s := range l.Slots {
		if !begun(s.Node) {
			next.Labels[noticeLabel(s.Node)] = ""
		}
	}
	for label := range next.Labels {
		if _, ok := stored.Labels[label]; !ok {
			return next
		}
	}
	if stored.Data[ledgerKey] == string(text) {
		return nil
	}
	return next
}

// editLedger makes an edit in one write, and over again if the ledger has changed meanwhile.
// An edit that returns false has nothing to write.
func editLedger(ctx context.Context, client *kube.Client, edit func(*ledger) (bool, error)) error {
	for conflicts := 0; ; conflicts++ {
		stored := &kube.ConfigMap{}
		err := client.Get(ctx, ledgerPath, stored)
		if apierrors.IsNotFound(err) {
			// This manager owns no field, so applying again removes none.
			err = client.Apply(ctx, ledgerPath, "waybill-slots", kube.NewConfigMap(Namespace, ledgerName), stored)
		}
		if err != nil {
			return err
		}
		l, err := readLedger(stored)
		if err != nil {
			return err
		}
		if write, err := edit(&l); err != nil || !write {
			return err
		}
		next := l.store(stored, func(string) bool { return false })
		if next == nil {
			return nil
		}
		if err := client.Replace(ctx, ledgerPath, next, nil); !apierrors.IsConflict(err) {
			return err
		}
		if err := kube.Sleep(ctx, kube.Backoff(conflicts, batchDelay/4, standbyDelay)); err != nil {
			return err
		}
	}
}
