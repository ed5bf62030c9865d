package pipeline_test

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A standInSource makes up a digest from an image's name and its own text.
type standInSource string

func (s standInSource) ResolveImage(_ context.Context, reference string) (string, map[string]string, error) {
	return artifact.Digest([]byte(reference + string(s))).String(), nil, nil
}

func (standInSource) FetchChart(context.Context, string, string) ([]byte, error) {
	return nil, fs.ErrNotExist
}

// A project is a folder of release files that share a lock.
type project string

func (p project) path(name string) string { return filepath.Join(string(p), name) }

func (p project) write(name string, images ...string) {
	const format = "apiVersion: waybill.dev/v1\nkind: Release\nname: %s\nversion: 1.0.0\nbase: none\nimages: [%s]\n"
	must(0, os.WriteFile(p.path(name+".yaml"), fmt.Appendf(nil, format, name, strings.Join(images, ", ")), 0o644))
}

func (p project) inputs(name string) []builder.Input {
	return []builder.Input{{File: p.path(name + ".yaml"), Lock: p.path("all.lock")}}
}

func (p project) build(ctx context.Context, name string, source standInSource, options pipeline.BuildOptions) error {
	return p.buildWith(ctx, newClient(source, func() {}), name, options)
}

func (p project) buildWith(ctx context.Context, client pipeline.Client, name string, options pipeline.BuildOptions) error {
	options.Out = p.path("dist")
	_, err := client.Build(ctx, p.inputs(name), options)
	return err
}

// newClient returns a client that calls meanwhile once it has read its inputs, and before it writes.
func newClient(source standInSource, meanwhile func()) pipeline.Client {
	return pipeline.Client{Builder: builder.New(builder.Options{Source: source}), Observe: func(e event.Event) {
		if _, ok := e.(pipeline.Rendered); ok {
			meanwhile()
		}
	}}
}

func TestRunsThatShareALockKeepEachOthersPins(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), project(t.TempDir())
	p.write("old", "a.example.com/old:1")
	p.write("one", "a.example.com/one:1", "a.example.com/both:1")
	p.write("two", "a.example.com/two:1", "a.example.com/both:1")
	p.write("three", "a.example.com/three:1")
	fits := func(name string) bool {
		return p.build(ctx, name, "", pipeline.BuildOptions{Pinning: builder.Locked}) == nil
	}
	building := func(name string) pipeline.Client {
		return newClient("", func() { must(0, p.build(ctx, name, "", pipeline.BuildOptions{})) })
	}
	must(0, p.build(ctx, "old", "", pipeline.BuildOptions{}))
	must(0, p.buildWith(ctx, building("two"), "one", pipeline.BuildOptions{}))
	if !fits("old") || !fits("one") || !fits("two") {
		t.Errorf("a build lost pins:\n%s", must(os.ReadFile(p.path("all.lock"))))
	}
	must(building("three").Lock(ctx, p.inputs("one"), builder.LockOptions{}))
	if fits("old") || !fits("one") || !fits("three") {
		t.Errorf("want the unused pins dropped, and the new ones kept:\n%s", must(os.ReadFile(p.path("all.lock"))))
	}
}

func TestRunsThatDisagreeAboutAPin(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), project(t.TempDir())
	p.write("one", "a.example.com/both:1")
	p.write("two", "a.example.com/both:1")
	overtaken := newClient("before", func() { must(0, p.build(ctx, "two", "after", pipeline.BuildOptions{})) })
	err := p.buildWith(ctx, overtaken, "one", pipeline.BuildOptions{})
	if err == nil || !strings.Contains(err.Error(), "pinned a.example.com/both:1 to another digest") {
		t.Errorf("got %v", err)
	}
	if left := must(filepath.Glob(p.path("dist/*"))); len(left) != 2 {
		t.Errorf("want only the winner's folder and chart, got %q", left)
	}
}

// A testKey is a key pair with an empty password.
type testKey struct {
	*signing.PrivateKey
	options pipeline.SignOptions
}

func noPassword() ([]byte, error) { return nil, nil }

func newKey(t *testing.T) testKey {
	t.Helper()
	path := must(pipeline.Client{}.Keygen(t.Context(), t.TempDir(), noPassword)).Private
	return testKey{must(signing.ParsePrivateKey(path, must(os.ReadFile(path)), noPassword)), pipeline.SignOptions{Keys: []string{path}}}
}

func (p project) open(t *testing.T) *registry.Release {
	t.Helper()
	release, err := must(registry.New(registry.Options{})).Open(t.Context(), p.path("dist/app-1.0.0"))
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func (p project) wantSignedBy(t *testing.T, signer testKey) signing.Build {
	t.Helper()
	release, keys := p.open(t), []signature.Verifier{signer.Public}
	must(release.Verify(t.Context(), false))
	must(signature.Verify(t.Context(), release.Subject(), keys))
	must(signature.Verify(t.Context(), must(release.ChartSubject(t.Context())), keys))
	build, _, err := signing.Inspect(t.Context(), release, keys)
	if build == nil {
		t.Fatalf("the release has no provenance: %v", err)
	}
	return *build
}

func TestSigningFailsIfTheBuildIsReplaced(t *testing.T) {
	t.Parallel()
	p := project(t.TempDir())
	p.write("app", "a.example.com/web:1")
	must(0, p.build(t.Context(), "app", "", pipeline.BuildOptions{}))
	options := newKey(t).options
	options.Password = func(string) ([]byte, error) {
		p.write("app", "a.example.com/web:2")
		must(0, p.build(t.Context(), "app", "", pipeline.BuildOptions{}))
		return nil, nil
	}
	if _, _, err := new(pipeline.Client).Sign(t.Context(), p.path("dist/app-1.0.0"), options); err == nil {
		t.Error("a release that is gone was signed")
	}
}

// rebuildVariable makes this program rebuild a project in place of the tests, and kill itself some time into writing.
const rebuildVariable = "WAYBILL_TEST_REBUILD"

func TestMain(m *testing.M) {
	delay, dir, isRebuild := strings.Cut(os.Getenv(rebuildVariable), " ")
	if !isRebuild {
		os.Exit(m.Run())
	}
	kill := func() { must(0, must(os.FindProcess(os.Getpid())).Kill()) }
	client := newClient("", func() {
		fmt.Println("writing")
		time.AfterFunc(must(time.ParseDuration(delay)), kill)
	})
	must(0, project(dir).buildWith(context.Background(), client, "app", pipeline.BuildOptions{}))
}

func TestSignaturesOutliveOtherSignersAndKilledRebuilds(t *testing.T) {
	t.Parallel()
	signers, dice := []testKey{newKey(t), newKey(t), newKey(t)}, rand.New(rand.NewPCG(26, 0))
	for range 12 {
		p := project(t.TempDir())
		p.write("app", "a.example.com/web:1")
		must(0, p.build(t.Context(), "app", "", pipeline.BuildOptions{Sign: signers[0].options}))
		rebuild := exec.CommandContext(t.Context(), must(os.Executable()))
		rebuild.Env = append(os.Environ(), fmt.Sprintf("%s=%dus %s", rebuildVariable, dice.IntN(20_000), p),
			"GORACE=atexit_sleep_ms=0")
		writing := must(rebuild.StdoutPipe())
		must(0, rebuild.Start())
		must(writing.Read(make([]byte, 1)))
		var running sync.WaitGroup
		for _, signer := range signers[1:] {
			release := p.open(t)
			running.Go(func() { must(signer.Sign(t.Context(), release, signature.Legacy, signing.Build{Time: time.Now()})) })
		}
		running.Wait()
		if err := rebuild.Wait(); rebuild.ProcessState.ExitCode() > 0 {
			t.Fatal(err)
		}
		p.wantSignedBy(t, signers[0])
		must(0, p.build(t.Context(), "app", "", pipeline.BuildOptions{}))
		for _, signer := range signers {
			p.wantSignedBy(t, signer)
		}
		for _, pattern := range []string{".*", "dist/.*", "dist/*/.*"} {
			if left := must(filepath.Glob(p.path(pattern))); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		}
	}
}

func TestProvenanceNamesOnlyTheSourceThatWasBuilt(t *testing.T) {
	p := project(t.TempDir())
	t.Chdir(string(p))
	t.Setenv("GITHUB_SHA", strings.Repeat("1", 40))
	git := func(args ...string) string {
		args = append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}, args...)
		return strings.TrimSpace(string(must(exec.CommandContext(t.Context(), "git", args...).Output())))
	}
	p.write("app", "a.example.com/web:1")
	git("init")
	git("commit", "--allow-empty", "-m", "Start")
	builtWith := func(signer testKey) signing.Source {
		must(0, p.build(t.Context(), "app", "", pipeline.BuildOptions{Sign: signer.options}))
		return p.wantSignedBy(t, signer).Source
	}
	if got, want := builtWith(newKey(t)), (signing.Source{Revision: git("rev-parse", "HEAD"), Modified: true}); got != want {
		t.Errorf("a release file that is not committed: got %+v, want %+v", got, want)
	}
	git("add", "app.yaml")
	git("commit", "-m", "Add the release")
	if got, want := builtWith(newKey(t)), (signing.Source{Revision: git("rev-parse", "HEAD")}); got != want {
		t.Errorf("a committed release file: got %+v, want %+v", got, want)
	}
	for _, given := range []signing.Source{{}, {Revision: "v1", URI: "https://git.example.com/platform"}} {
		signer := newKey(t)
		signer.options.Source = given
		_, _, err := pipeline.Client{}.Sign(t.Context(), p.path("dist/app-1.0.0"), signer.options)
		must(0, err)
		if got := p.wantSignedBy(t, signer).Source; got != given {
			t.Errorf("signing later: got %+v, want %+v", got, given)
		}
	}
}
