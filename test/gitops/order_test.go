package gitops

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

// randomRelease has components with random needs, of which half have no objects. It also returns,
// for each one that has objects, all those with objects that come before it.
func randomRelease(t *testing.T, random *rand.Rand) (*built.Release, map[string]map[string]bool) {
	t.Helper()
	metadata := bundle.Metadata{Name: "r", Version: "1.0.0", Chart: bundle.Chart{Digest: "sha256:" + strings.Repeat("0", 64)}}
	files, all, want := map[string][]byte{}, map[string]map[string]bool{}, map[string]map[string]bool{}
	for i := range 12 {
		c, before := bundle.Component{Name: fmt.Sprint("c", i)}, map[string]bool{}
		for _, earlier := range metadata.Components {
			if random.IntN(4) == 0 {
				c.Needs = append(c.Needs, earlier.Name)
				if maps.Copy(before, all[earlier.Name]); earlier.Path != "" {
					before["r-"+earlier.Name] = true
				}
			}
		}
		if file := bundle.ObjectsFileName(c.Name); random.IntN(2) == 0 {
			c.Path, files[file], want["r-"+c.Name] = path.Dir(file), []byte(shop.ConfigMap(c.Name, "")), before
		}
		metadata.Components, all[c.Name] = append(metadata.Components, c), before
	}
	packed, err := bundle.Pack(metadata, files)
	check(t, err)
	b, err := packed.Read()
	check(t, err)
	return &built.Release{Bundle: b}, want
}

func TestAnyOrderIsKeptExactly(t *testing.T) {
	for seed := range uint64(30) {
		r, want := randomRelease(t, rand.New(rand.NewPCG(seed, 0)))
		got := map[string]map[string]bool{}
		specs := kustomizations(t, generate(t, r, cluster.GitOpsOptions{For: cluster.Flux}))
		isComponent := func(name string) bool { return strings.HasPrefix(name, "r-") }
		for name, spec := range specs {
			if !isComponent(name) {
				continue
			}
			got[name] = before(specs, name)
			// A pruner that waited for more than a component of its own would miss that component's objects in a failed release.
			for earlier := range before(specs, spec.CommonMetadata.Labels["kustomize.toolkit.fluxcd.io/name"]) {
				if !got[name][earlier] {
					t.Errorf("seed %d: the pruner of %s waits for %s", seed, name, earlier)
				}
			}
			maps.DeleteFunc(got[name], func(name string, _ bool) bool { return !isComponent(name) })
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("seed %d, Flux:\n%s", seed, diff)
		}
		wave := waves(t, r, cluster.GitOpsOptions{})
		for name, before := range want {
			for earlier := range before {
				if wave["ConfigMap/"+earlier[2:]] >= wave["ConfigMap/"+name[2:]] {
					t.Errorf("seed %d, Argo CD: %s is not before %s in %v", seed, earlier, name, wave)
				}
			}
		}
	}
}
