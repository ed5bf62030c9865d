// Command build measures `waybill build` and `waybill lock`, and prints the
// tables of docs/performance.md. `make bench` runs it from the module's folder.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/waybill-dev/waybill/test/bench/internal/report"
	"github.com/waybill-dev/waybill/test/standin"
)

const allParts = "full,fleet,patches,generator,prefix,lock"

// A bench keeps its first error, after which its steps do nothing.
type bench struct {
	root, dir string
	runs      int
	parts     string
	upstream  string
	// delay is added to each of the upstream registry's answers.
	delay atomic.Int64
	err   error
}

func main() {
	b := &bench{}
	flag.IntVar(&b.runs, "runs", 3, "how many runs each median is of")
	flag.StringVar(&b.parts, "parts", allParts, "what to measure")
	flag.Parse()
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run() (err error) {
	if b.root, err = os.Getwd(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "waybill-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	images := standin.New(standin.Options{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Duration(b.delay.Load()))
		images.ServeHTTP(w, r)
	}))
	defer server.Close()
	b.upstream = "--images-from=oci://" + server.Listener.Addr().String() + "/stand-ins"

	report.Machine()
	report.Header("Work", "Seconds", "CPU seconds", "MiB")
	var targets report.Targets
	var ratios []func()
	for _, part := range strings.Split(b.parts, ",") {
		printRatios, err := b.measure(part, &targets)
		if err != nil {
			return err
		}
		ratios = append(ratios, printRatios)
	}
	report.Header("Ratio", "Measured", "Target", "")
	for _, printRatios := range ratios {
		printRatios()
	}
	return targets.Err()
}

// measure prints the costs of a part, and returns a function that prints its ratios.
func (b *bench) measure(part string, targets *report.Targets) (printRatios func(), err error) {
	switch part {
	case "full":
		ours, pipeline := b.fullRelease()
		printRatios = func() { targets.AtLeast("the shell pipeline to a locked build", pipeline.seconds/ours.seconds, 3) }
	case "fleet":
		together, apart := b.manyReleases()
		printRatios = func() { targets.AtLeast("100 runs to one run over 100 files", apart.seconds/together.seconds, 2) }
	case "patches":
		small, large := b.manyObjects()
		printRatios = func() {
			targets.AtMost("3,000 objects to 300, in time", large.seconds/small.seconds, 12)
			targets.AtMost("3,000 objects to 300, in memory", large.mebibytes/small.mebibytes, 12)
		}
	case "generator":
		small, large := b.generator()
		printRatios = func() {
			targets.AtMost("3,000 objects to 300 with a generator, in time", large.seconds/small.seconds, 15)
		}
	case "prefix":
		overlay, component, stock := b.prefix()
		printRatios = func() {
			targets.AtMost("an overlay with a name prefix to kustomize", overlay.seconds/stock.seconds, 1.5)
			targets.AtMost("a `kustomize:` component to kustomize", component.seconds/stock.seconds, 1.5)
		}
	case "lock":
		lock, oneByOne := b.lock()
		printRatios = func() { targets.AtLeast("one look-up after another to `lock`", oneByOne.seconds/lock.seconds, 4) }
	default:
		return nil, fmt.Errorf("there is no part %q, only %s", part, allParts)
	}
	return printRatios, b.err
}

func (b *bench) write(name, content string) {
	path := filepath.Join(b.dir, name)
	b.err = cmp.Or(b.err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

type cost struct{ seconds, cpuSeconds, mebibytes float64 }

// shell runs a script in the bench's folder, with waybill, helm and kustomize on its PATH.
func (b *bench) shell(script string) cost {
	if b.err != nil {
		return cost{}
	}
	cmd := exec.Command("bash", "-euc", script)
	path := []string{filepath.Join(b.root, "bin"), filepath.Join(os.Getenv("WAYBILL_TOOLS"), "main", "bin"), os.Getenv("PATH")}
	cmd.Dir, cmd.Env = b.dir, []string{"PATH=" + strings.Join(path, ":"), "HOME=" + b.dir, "ROOT=" + b.root}
	started := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.err = fmt.Errorf("%s: %w\n%s", script, err, output)
		return cost{}
	}
	state := cmd.ProcessState
	return cost{
		time.Since(started).Seconds(),
		(state.UserTime() + state.SystemTime()).Seconds(),
		float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024,
	}
}

type contender struct{ name, script string }

// compare runs scripts in turn, so that all meet the same machine, and returns the median run of each.
func (b *bench) compare(contenders ...contender) []cost {
	runs := make([][]cost, len(contenders))
	for range b.runs {
		for i, c := range contenders {
			runs[i] = append(runs[i], b.shell(c.script))
		}
	}
	medians := make([]cost, len(contenders))
	for i, c := range contenders {
		slices.SortFunc(runs[i], func(x, y cost) int { return cmp.Compare(x.seconds, y.seconds) })
		medians[i] = runs[i][b.runs/2]
		fmt.Printf("| %s | %.2f | %.2f | %.0f |\n", c.name, medians[i].seconds, medians[i].cpuSeconds, medians[i].mebibytes)
	}
	return medians
}

// pair is compare for two scripts.
func (b *bench) pair(first, second contender) (cost, cost) {
	medians := b.compare(first, second)
	return medians[0], medians[1]
}
