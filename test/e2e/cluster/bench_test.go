//go:build e2e

package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/shop"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// benchApplications is how many applications the benchmark applies, each of four objects.
const benchApplications = 250

// BenchmarkApply times three programs on the same 1,000 objects: when they are new, and with nothing to change.
// Each run has a server of its own, and the programs take turns. It fails if Waybill misses a target.
func BenchmarkApply(b *testing.B) {
	dir := writeBenchRelease(b)
	manifests := filepath.Join(dir, "bench", "templates", "objects.yaml")
	commands := map[string][]string{
		"waybill": {tool.Build(b, "waybill"), "apply", filepath.Join(dir, "out"), "--wait=false"},
		"kubectl": {tool.Path(b, "kubernetes-"+apiserver.Newest, "kubectl"), "apply", "--server-side", "--filename", manifests},
		"helm":    {tool.Path(b, tool.Main, "helm"), "upgrade", "--install", "bench", filepath.Join(dir, "bench")},
	}
	fresh, again := map[string][]float64{}, map[string][]float64{}
	for b.Loop() {
		for name, command := range commands {
			run := newBenchRun(b)
			s := start(run)
			timed := func() float64 {
				began := time.Now()
				tool.Output(b, tool.Command(b, command[0], slices.Concat(command[1:], []string{"--kubeconfig", s.Kubeconfig})...))
				return time.Since(began).Seconds()
			}
			fresh[name] = append(fresh[name], timed())
			again[name] = append(again[name], timed())
			if name == "waybill" {
				checkRepair(b, s, timed)
			}
			run.end()
		}
	}
	for _, c := range []struct {
		name   string
		times  map[string][]float64
		target float64
	}{{"new", fresh, 1}, {"unchanged", again, 2}} {
		for name, times := range c.times {
			b.ReportMetric(median(times), c.name+"-"+name+"-s")
		}
		speedup := min(median(c.times["kubectl"]), median(c.times["helm"])) / median(c.times["waybill"])
		b.ReportMetric(speedup, c.name+"-speedup")
		if speedup < c.target {
			b.Errorf("with %s objects Waybill is %.2f times as fast as the faster of the others; the target is %g (%v)",
				c.name, speedup, c.target, c.times)
		}
	}
	b.ReportMetric(0, "ns/op")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func checkRepair(b *testing.B, s *server, apply func() float64) {
	drift := client.RawPatch(types.MergePatchType, []byte(`{"data":{"setting":"edited"}}`))
	check(b, s.objects.Patch(b.Context(), s.configMap(b, "default", "app-7"), drift))
	check(b, s.objects.Delete(b.Context(), s.deployment(b, "default", "app-9")))
	apply()
	if strings.Contains(fmt.Sprint(s.configMap(b, "default", "app-7").Object["data"]), "edited") ||
		s.deployment(b, "default", "app-9") == nil {
		b.Error("drift was not repaired")
	}
}

// writeBenchRelease writes a chart without templating into bench/, and the release that is built from it into out/.
func writeBenchRelease(b *testing.B) string {
	var objects strings.Builder
	for i := range benchApplications {
		name := fmt.Sprint("app-", i)
		deployment := shop.Deployment(name, "serviceAccountName: "+name+", volumes: [{name: settings, configMap: {name: "+name+"}}]")
		objects.WriteString(strings.Replace(deployment, "team/"+name, "team/app", 1))
		objects.WriteString(shop.ConfigMap(name, "setting: "+strings.Repeat("x", 500)))
		fmt.Fprintf(&objects, "---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: %s}\n", name)
		fmt.Fprintf(&objects, "---\napiVersion: v1\nkind: Service\nmetadata: {name: %s}\n"+
			"spec: {selector: {app: %[1]s}, ports: [{port: 80}]}\n",
			name)
	}
	dir := built.Tree(b, map[string]string{
		"release.yaml":                 built.Header + "base: none\ncomponents: [{chart: ./bench, namespace: default}]\n",
		"bench/Chart.yaml":             "apiVersion: v2\nname: bench\nversion: 1.0.0\n",
		"bench/templates/objects.yaml": objects.String(),
	})
	r, err := built.Input(b, builder.Input{File: filepath.Join(dir, "release.yaml")})
	check(b, err)
	check(b, registry.WriteFolder(b.Context(), filepath.Join(dir, "out"), r.Artifact, r.ChartArtifact))
	return dir
}

// A benchRun is a part of a benchmark whose servers end before the next part begins.
type benchRun struct {
	testing.TB
	ctx      context.Context
	cancel   context.CancelFunc
	cleanups []func()
}

func newBenchRun(b *testing.B) *benchRun {
	ctx, cancel := context.WithCancel(b.Context())
	return &benchRun{TB: b, ctx: ctx, cancel: cancel}
}

func (r *benchRun) Context() context.Context { return r.ctx }

func (r *benchRun) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *benchRun) end() {
	r.cancel()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}
