package inventory

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

func decodeText(text string) (*Inventory, error) {
	stored := Store{Namespace: "kube-system"}.configMap("platform")
	return decode(&corev1.ConfigMap{ObjectMeta: stored.ObjectMeta, Data: map[string]string{"inventory.json": text}})
}

func fixture(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

func TestFormat1(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0", 64)
	want := &Inventory{
		Format: 1, Name: "platform", Version: "1.4.0", Digest: digest,
		Components: map[string]Component{"monitoring": {Installed: true, Digest: digest}, "coredns": {Installed: true, Digest: digest}},
		Objects: []Entry{
			{ID: plan.ID{Kind: "Namespace", Name: "monitoring"}, Component: "monitoring"},
			{ID: plan.ID{Group: "apps", Kind: "Deployment", Namespace: "kube-system", Name: "coredns"}, Component: "coredns"},
		},
	}
	// An editor may have indented it, or changed its line ends.
	for _, text := range []string{fixture(t, "v1.json"), strings.ReplaceAll(fixture(t, "v1.json"), ",", ",\r\n\t")} {
		got, err := decodeText(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	unfinished, err := decodeText(`{"format":1,"name":"platform","objects":[{"kind":"Secret","name":"a","component":"web"}]}`)
	if err != nil || unfinished.Components["web"].Event(Pre) != "pre-install" {
		t.Errorf("an install that never finished is read as %+v, %v", unfinished, err)
	}
}

func TestFormat2(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0", 64)
	want := &Inventory{
		Format: 2, Name: "platform", Version: "1.4.0", Digest: digest, RenamedFrom: "base",
		ImagePrefix: "site.example/k8s", ImagePullSecrets: []string{"site"},
		Components: map[string]Component{"web": {Installed: true, Digest: digest, Stage: Pre, Running: "stand-in"}},
		Objects: []Entry{
			{ID: plan.ID{Group: "apps", Kind: "Deployment", Namespace: "web", Name: "web"}, Component: "web", Fingerprint: "stand-in"},
			{ID: plan.ID{Group: "batch", Kind: "Job", Namespace: "web", Name: "migrate"}, Component: "web", Hook: true},
		},
	}
	got, err := decodeText(fixture(t, "v2.json"))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if written, _ := encode(*want); string(written) != fixture(t, "v2.json") {
		t.Errorf("it is written as %s", written)
	}
}

func TestFingerprintsGiveWayToObjects(t *testing.T) {
	id := plan.ID{Kind: "ConfigMap", Namespace: "default", Name: strings.Repeat("n", 30)}
	entry := Entry{ID: id, Component: "web", Fingerprint: "0123456789abcdef"}
	text, err := encode(Inventory{Objects: slices.Repeat([]Entry{entry}, 9000)})
	if err != nil || strings.Contains(string(text), "fingerprint") {
		t.Errorf("a list that fits without fingerprints gives %d bytes and %v", len(text), err)
	}
	if _, err := encode(Inventory{Objects: slices.Repeat([]Entry{entry}, 12000)}); err == nil {
		t.Error("a list that does not fit was taken")
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{"format":3,"objects":{"of":"another shape"}}`: "upgrade Waybill",
		`{"format":1,"objects":[{"kind":"Secret"}]}`:    "damaged",
		`{"format":1,"objects":[`:                       "damaged",
		`{}`:                                            "damaged",
		``:                                              "damaged",
	} {
		_, err := decodeText(text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "kube-system/waybill-inventory-platform") {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}
