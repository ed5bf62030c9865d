package apply_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

// TestMain seeds the property test. The command line can ask for other seeds and more checks.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "25")); err != nil {
		panic(err)
	}
	m.Run()
}

// drawRelease draws objects from a small pool, so that they come, change, move between components and go.
func drawRelease(t *rapid.T, version int) release {
	either := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "value") }
	pool := []string{
		configMap("settings", either("a: x", "a: z, b: x", `a: ""`)),
		configMap("other", either("", "c: x")),
		deployment("web", either("", "replicas: 2, ")+"selector: {matchLabels: {app: "+either("a", "b")+"}}", either("", skipAuth)),
		statefulSet(either("1Gi", "2Gi"), either("", deletesClaims)),
		claim("data"),
		claim(hook("scratch", "pre-install,pre-upgrade", 0, either("", "hook-succeeded"))),
		job(hook("migrate", "pre-install,pre-upgrade", 1, either("", "hook-succeeded")), ""),
		strings.Replace(object("example.com/v1", "Tenant", "team", "spec: {size: "+either("1", "2")+"}"), "default",
			either("one", "two"), 1),
	}
	r := release{version: fmt.Sprint(version)}
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3, rapid.ID).Draw(t, "components") {
		r.components = append(r.components, component{name: name})
	}
	for _, o := range pool {
		if i := rapid.IntRange(-1, len(r.components)-1).Draw(t, "component"); i >= 0 {
			r.components[i].objects += o
		}
	}
	return r
}

// A history is a cluster that is taken through releases.
type history struct {
	*site
	// budget is how many more requests of an apply get through.
	budget atomic.Int64
	claims map[string]types.UID
}

const unlimited = 1 << 30

func newHistory(t tester) *history {
	h := &history{site: newSite(t), claims: map[string]types.UID{}}
	h.create("operator", crd("Tenant", "Cluster", ""))
	h.budget.Store(unlimited)
	h.cluster.Intercept = func(r *http.Request) error {
		if r.Context().Value(h) != nil && !strings.Contains(r.URL.Path, "leases") && h.budget.Add(-1) < 0 {
			return errors.New("killed")
		}
		return nil
	}
	return h
}

// applyKilled applies a release, and lets none of its requests through after the first few.
func (h *history) applyKilled(r release, o options, requests int) {
	h.budget.Store(int64(requests))
	h.try(context.WithValue(context.Background(), h, true), r, o)
	h.checkClaims()
}

// checkClaims gives the StatefulSet its claim, as its controller would, and checks that no claim has gone or been replaced.
func (h *history) checkClaims() {
	if h.find("StatefulSet/db") != nil && h.claims["data-db-0"] == "" {
		h.create("controller", claim("data-db-0"))
	}
	if h.find("StatefulSet/db") != nil && h.field("StatefulSet/db", "spec.persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete" {
		h.patch("PersistentVolumeClaim/data-db-0", "metadata: {"+h.ownedBy("StatefulSet/db")+"}")
	}
	for name, uid := range h.claims {
		h.equal("the UID of "+name, h.get("PersistentVolumeClaim/"+name).GetUID(), uid)
	}
	for _, o := range h.cluster.Objects() {
		if o.GetKind() == "PersistentVolumeClaim" {
			h.claims[o.GetName()] = o.GetUID()
		}
	}
}

// content returns what a release's objects hold. Claims may be left over from earlier releases, and so count only if want has them.
func (s *site) content(want map[string]any) map[string]any {
	content := map[string]any{}
	for _, o := range s.cluster.Objects() {
		name := o.GetKind() + "/" + o.GetName()
		if o.GetNamespace() == "kube-system" || (o.GetKind() == "PersistentVolumeClaim" && want != nil && want[name] == nil) {
			continue
		}
		for _, field := range []string{"uid", "resourceVersion", "generation", "managedFields"} {
			unstructured.RemoveNestedField(o.Object, "metadata", field)
		}
		delete(o.Object, "status")
		content[name] = o.Object
	}
	return content
}

func TestAnySequenceEndsAsAFreshInstall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			defer time.Sleep(time.Minute)
			h, name := newHistory(t), "shop"
			var releases []release
			for version := range rapid.IntRange(2, 5).Draw(t, "releases") {
				r, o := drawRelease(t, version), options{Force: true, NoWait: rapid.Bool().Draw(t, "no wait")}
				switch rapid.SampledFrom([]string{"new", "new", "new", "back", "renamed"}).Draw(t, "change") {
				case "back":
					r = rapid.SampledFrom(append(slices.Clone(releases), r)).Draw(t, "earlier")
				case "renamed":
					if h.find("ConfigMap/waybill-inventory-"+name) != nil {
						o.RenamedFrom, name = name, name+"x"
					}
				}
				releases = append(releases, r.named(name))
				if rapid.Bool().Draw(t, "killed") {
					h.applyKilled(r.named(name), o, rapid.IntRange(0, 60).Draw(t, "requests"))
					if o.RenamedFrom == "" {
						continue
					}
				}
				o.NoPrune = rapid.IntRange(0, 4).Draw(t, "prune") == 0
				h.apply(r.named(name), o)
				h.checkClaims()
			}
			last := drawRelease(t, 9).named(name)
			h.apply(last, options{Force: true})
			h.checkClaims()

			fresh := newHistory(t)
			fresh.apply(last, options{})
			want := fresh.content(nil)
			h.equal("the cluster", h.content(want), want)
			h.takeEvents()
			h.apply(last, options{})
			h.wantEvents()
		})
	})
}
