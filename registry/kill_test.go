package registry_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// writerVariable makes this program carry out the mirrorJob that it holds, in place of the tests.
const writerVariable = "WAYBILL_TEST_WRITER"

func TestMain(m *testing.M) {
	text := os.Getenv(writerVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	var job mirrorJob
	must(0, json.Unmarshal([]byte(text), &job))
	err := job.run()
	if err != nil {
		fmt.Fprintln(os.Stderr, errkind.Of(err), describe(err))
		os.Exit(1)
	}
}

// A mirrorJob is one mirror, in a process of its own.
type mirrorJob struct {
	From, To, ImagesFrom string
	// Note is that of the signature that From has.
	Note     string
	Split    int64
	NoImages bool
	// The process is killed once KillAt of the bytes are done and Delay has passed, unless KillAt is 0.
	KillAt float64
	Delay  time.Duration
}

func (j mirrorJob) run() error {
	kill := sync.OnceFunc(func() { time.AfterFunc(j.Delay, func() { must(0, must(os.FindProcess(os.Getpid())).Kill()) }) })
	observe := onProgress(func(p registry.Progress) {
		if j.KillAt > 0 && float64(p.Done) >= j.KillAt*float64(p.Total) {
			kill()
		}
	})
	client := must(registry.New(registry.Options{ImagesFrom: j.ImagesFrom, Keychain: authn.NewMultiKeychain(), Observe: observe}))
	releases := must(client.OpenAll(context.Background(), j.From))
	_, err := client.Mirror(context.Background(), releases, j.To, registry.MirrorOptions{Split: j.Split, NoImages: j.NoImages})
	return err
}

// succeeds runs the job. It may be killed, or refused because the destination holds something else.
func (j mirrorJob) succeeds(t testing.TB) bool {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env = append(os.Environ(), writerVariable+"="+string(must(json.Marshal(j))), "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	code := cmd.ProcessState.ExitCode()
	killed, refused := code < 0 && j.KillAt > 0, strings.HasPrefix(string(output), string(errkind.BadInput)) &&
		strings.Contains(string(output), "use Force")
	if err != nil && !killed && !refused {
		t.Errorf("%+v: %v\n%s", j, err, output)
	}
	t.Logf("%+v: exit code %d", j, code)
	return err == nil
}

// wantResult checks that the destination holds what a job that succeeded brought.
func (w *world) wantResult(j mirrorJob) {
	w.Helper()
	source := w.open(j.From)[0]
	location := j.To + ":platform:" + source.Bundle.Version
	if strings.HasPrefix(j.To, "oci://") {
		location = j.To + "/platform-bundle:" + source.Bundle.Version
	}
	release := w.open(location)[0]
	report, err := release.Verify(w.Context(), !j.NoImages)
	if err != nil || release.Bundle.Digest != source.Bundle.Digest || (!j.NoImages && report.Images != len(source.Bundle.Images)) {
		w.Fatalf("after %+v, the version names %s, with %+v and %v", j, release.Bundle.Digest, report, err)
	}
	signatures := must((*oci.Subject)(release.Subject()).Attachments(w.Context()))
	if len(signatures) != 1 || !strings.Contains(string(signatures[0].Raw), `"note":"`+j.Note+`"`) {
		w.Fatalf("after %+v, its signature is gone", j)
	}
}

// Whatever two writers do and wherever they are killed, all that any of them reported as done stays done.
func TestTwoWritersAndKills(t *testing.T) {
	t.Parallel()
	shared := newWorld(t, sample.Images(2, 3000))
	sources := []mirrorJob{
		{Note: "a", From: shared.signed("1.0.0", shared.images, "a")},
		{Note: "b", From: shared.signed("1.0.0", shared.images, "b")},
		{Note: "c", From: shared.signed("1.0.0", shared.images[:1], "c")},
		{Note: "d", From: shared.signed("1.1.0", shared.images[1:], "d")},
	}
	for kind, seeds := range map[string]uint64{"folder": 6, "a.tar": 10, "registry": 3} {
		for seed := range seeds {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				t.Parallel()
				w := &world{TB: t, options: shared.options, dir: t.TempDir()}
				dice, to := rand.New(rand.NewPCG(seed, 14)), w.path(kind)
				if kind == "registry" {
					to = newHost(t).location()
				}
				usual := sources[dice.IntN(len(sources))]
				w.race(func() mirrorJob {
					j := []mirrorJob{usual, sources[dice.IntN(len(sources))]}[dice.IntN(2)]
					j.To, j.ImagesFrom, j.NoImages = to, w.options.ImagesFrom, dice.IntN(4) == 0
					j.KillAt, j.Delay = []float64{0, 0, 1, dice.Float64()}[dice.IntN(4)], time.Duration(dice.IntN(4000))*time.Microsecond
					if kind == "a.tar" {
						j.Split = []int64{0, 4000, 30_000}[dice.IntN(3)]
					}
					return j
				})
			})
		}
	}
}

func (w *world) race(next func() mirrorJob) {
	var done []mirrorJob
	for range 3 {
		var (
			jobs      = []mirrorJob{next(), next()}
			succeeded = make([]bool, len(jobs))
			running   sync.WaitGroup
		)
		for i, j := range jobs {
			running.Go(func() { succeeded[i] = j.succeeds(w) })
			// A race in a registry is decided by time, so the package transfer tests it with a fake clock.
			if strings.HasPrefix(j.To, "oci://") {
				running.Wait()
			}
		}
		running.Wait()
		for i, j := range jobs {
			if succeeded[i] {
				done = append(done, j)
			}
		}
	}
	last := next()
	if len(done) > 0 {
		last = done[len(done)-1]
	}
	last.KillAt = 0
	if last.succeeds(w) {
		done = append(done, last)
		w.wantNoStrayFile()
	}
	for _, j := range done {
		w.wantResult(j)
	}
}

func (w *world) wantNoStrayFile() {
	w.Helper()
	known := regexp.MustCompile(`^(folder|blobs|index.json|oci-layout|a\.tar(\.part\d{4}|\.sha256)?)$`)
	for _, path := range slices.Concat(must(filepath.Glob(w.path("*"))), must(filepath.Glob(w.path("folder/*")))) {
		if !known.MatchString(filepath.Base(path)) {
			w.Errorf("%s was left behind", path)
		}
	}
	if joined := joinParts(w.path("a.tar")); joined != nil {
		whole := filepath.Join(w.TempDir(), "joined.tar")
		check(w, os.WriteFile(whole, joined, 0o644))
		must(w.verify(whole))
	}
}
