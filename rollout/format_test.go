package rollout

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

func TestReportMatchesItsFixture(t *testing.T) {
	want := report{
		Version: 1, Installed: Installed{Group: "worker", Release: "platform 1.4.0", Digest: "sha256:old", Drift: 2},
		Target: "sha256:new", State: stateFailed, Error: "pods remain", RetryAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		Turn: 7, InTurn: true, Released: true, Maintenance: maintenance{Active: true, Cordoned: true, NoScaleDown: true, NoDraino: true},
	}
	if diff := cmp.Diff(want, readFixture[nodeInfo](t, "node.json").report); diff != "" {
		t.Error(diff)
	}
}

func TestSlotTableMatchesItsFixture(t *testing.T) {
	stored := readFixture[kube.ConfigMap](t, "slots.json")
	want := slotTable{
		Version: 1, Paused: true, Coordinators: []string{"head"}, Term: "sha256:new", Slots: []slot{{"worker-1", 7, "sha256:new"}},
	}
	got, err := readSlotTable(stored)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if diff := cmp.Diff(stored, want.store(&kube.ConfigMap{}, func(string) bool { return false })); diff != "" {
		t.Error(diff)
	}
}

func TestWhatCannotBeReadHaltsTheRollout(t *testing.T) {
	desired := &kube.ConfigMap{Data: sampleDesired().data()}
	for text, want := range map[string]string{`{"version":2,"slots":7,"turn":"x"}`: "upgrade Waybill", `{"version":1,`: "is damaged"} {
		annotated := func(key string) []*nodeInfo {
			data, _ := json.Marshal(kube.Node{Meta: kube.Meta{Name: "worker-1", Annotations: map[string]string{key: text}}})
			node := &nodeInfo{}
			if err := json.Unmarshal(data, node); err != nil {
				t.Fatal(err)
			}
			return []*nodeInfo{node}
		}
		for _, status := range []*Status{
			newStatus(desired, nil, nil, annotated(reportAnnotation)),
			newStatus(desired, nil, nil, annotated(rebootAnnotation)),
			newStatus(desired, &kube.ConfigMap{Data: map[string]string{slotsKey: text}}, nil, nil),
		} {
			if status.Phase != Halted || !strings.Contains(status.Message, want) {
				t.Errorf("%s gives %s: %s", text, status.Phase, status.Message)
			}
		}
	}
}

func TestMaintenanceLeavesWhatOthersSet(t *testing.T) {
	node := &nodeInfo{}
	node.Spec.Unschedulable = true
	node.Annotations, node.Labels = map[string]string{noScaleDownAnnotation: "true"}, map[string]string{drainoLabel: "false"}
	var f maintenance
	patch := kube.NewNodePatch(&node.Node)
	f.begin(node, patch, true)
	delete(patch.Metadata.Labels, upgradingLabel)
	f.end(node, patch)
	if !patch.Empty() {
		t.Errorf("the maintenance changes %+v", patch)
	}
}

// An agent that does not know the optional fields can ignore them, so the format version stays 1.
func TestOptionalFieldsMatchTheirFixtures(t *testing.T) {
	allow := Allow{Downgrade: true, Alongside: true, Revert: true}
	desired := sampleDesired()
	desired.Allow = allow
	object, err := desired.Object()
	if diff := cmp.Diff(readFixture[unstructured.Unstructured](t, "desired-optional.json"), object); err != nil || diff != "" {
		t.Error(err, diff)
	}
	got, err := readDesired(readFixture[kube.ConfigMap](t, "desired-optional.json"))
	if diff := cmp.Diff(desired, got); err != nil || diff != "" {
		t.Error(err, diff)
	}

	want := report{
		Version: 1, Installed: Installed{Group: "worker", Release: "platform 1.4.0", Digest: "sha256:old", Alongside: "tools 2.0.0"},
		Target: "sha256:new", State: stateFailed, RefusedWith: &Allow{Revert: true}, Unverified: true,
		Maintenance: maintenance{Active: true, WasDown: true},
	}
	if diff := cmp.Diff(want, readFixture[nodeInfo](t, "node-optional.json").report); diff != "" {
		t.Error(diff)
	}
	table, err := readSlotTable(readFixture[kube.ConfigMap](t, "slots-optional.json"))
	if diff := cmp.Diff(slotTable{Version: 1, History: []string{"sha256:old", "sha256:new"}}, table); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestRebootJournalMatchesItsFixture(t *testing.T) {
	node := readFixture[nodeInfo](t, "node-reboot.json")
	journal := rebootJournal{
		Version: 1, ID: "A", SkipUpdate: true, TimeoutSeconds: 1200, BootID: "b", Deadline: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		Outcome: rebootDone,
	}
	want := report{
		Version: 1, Installed: Installed{Group: "worker"}, State: stateApplying, Turn: 3, InTurn: true,
		Task: rebootTask, Tasks: []string{rebootTask},
	}
	if diff := cmp.Diff(journal, node.reboot) + cmp.Diff(want, node.report); diff != "" {
		t.Error(diff)
	}
}

func TestExpiredCertificateIsARefusal(t *testing.T) {
	end := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	status := &Status{Nodes: []NodeStatus{{Name: "without"}, {Name: "head", Installed: Installed{CertificatesEnd: end}}}}
	if err := status.CheckCertificates(end); err != nil {
		t.Error(err)
	}
	err := status.CheckCertificates(end.Add(time.Second))
	if !errors.Is(err, problem.ErrRefused) || !strings.HasSuffix(err.Error(), "on head") {
		t.Errorf("got %v, want a refusal that names the node", err)
	}
}
