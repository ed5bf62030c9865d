package builds_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/internal/built"
)

func lockOf(in builder.Input) string { return strings.TrimSuffix(in.File, ".yaml") + ".lock" }

// imageSource lets a test see or fail each look-up, or answer it as for another name.
type imageSource struct {
	built.Source
	ask func(reference string) (string, error)
}

func (s imageSource) ResolveImage(ctx context.Context, reference string) (string, map[string]string, error) {
	reference, err := s.ask(reference)
	if err != nil {
		return "", nil, err
	}
	return s.Source.ResolveImage(ctx, reference)
}

func asking(ask func(string) (string, error)) *builder.Builder {
	return builder.New(builder.Options{Source: imageSource{ask: ask}})
}

func locked(t *testing.T, release string) []builder.Input {
	t.Helper()
	in := []builder.Input{input(t, files{"release.yaml": release})}
	result, err := builder.New(builder.Options{Source: built.Source{}}).Lock(t.Context(), in, builder.LockOptions{})
	write(t, result, err)
	return in
}

func TestTheLockHoldsUntilItIsUpdated(t *testing.T) {
	in := locked(t, bare+"images: [a.example.com/x:1, a.example.com/y:1]\n")
	moved := asking(func(reference string) (string, error) { return reference + "-moved", nil })
	result, err := moved.Build(t.Context(), in, builder.Resolve)
	if err != nil {
		t.Fatal(err)
	}
	want, _, _ := built.Source{}.ResolveImage(t.Context(), "a.example.com/x:1")
	equal(t, "digest", result.Releases[0].Metadata.Images[0].Digest, want)
	equal(t, "files to write", len(result.Files), 0)

	if err := os.WriteFile(in[0].File, []byte(bare+"images: [a.example.com/x:1, a.example.com/z:1]\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	sources := func(result *builder.Result, err error) []string {
		t.Helper()
		write(t, result, err)
		return regexp.MustCompile(`[xyz]:1`).FindAllString(string(result.Files[lockOf(in[0])]), -1)
	}
	equal(t, "after a build, which only adds", sources(moved.Build(t.Context(), in, builder.Resolve)), []string{"x:1", "y:1", "z:1"})
	equal(t, "after lock", sources(moved.Lock(t.Context(), in, builder.LockOptions{})), []string{"x:1", "z:1"})
	result, err = moved.Lock(t.Context(), in, builder.LockOptions{Update: true})
	if text := string(result.Files[lockOf(in[0])]); err != nil || text == "" || strings.Contains(text, want) {
		t.Errorf("an update gave %v and:\n%s", err, text)
	}
}

func TestALockThatDoesNotFit(t *testing.T) {
	offline := builder.New(builder.Options{})
	in := locked(t, built.Header+"labels: {kube_tag: v1.34.3}\n")
	if _, err := offline.Build(t.Context(), in, builder.Locked); err != nil {
		t.Fatal(err)
	}

	text, err := os.ReadFile(lockOf(in[0]))
	older := regexp.MustCompile(`(name: coredns\n  digest: sha256:)\w+`).ReplaceAll(text, []byte("${1}"+strings.Repeat("0", 64)))
	if err := errors.Join(err, os.WriteFile(lockOf(in[0]), older, 0o644)); err != nil {
		t.Fatal(err)
	}
	in[0].Set = []string{"auto_healing_enabled=true", "flannel_tag=v0.27.0", "use_podman=perhaps"}
	_, err = offline.Build(t.Context(), in, builder.Locked)
	wantErrors(t, err, `release.lock:\d+: .*component coredns is not the one that was locked`, `lacks the component draino`,
		`lacks the image .*draino`, `lacks the image .*flannel:v0.27.0`, `use_podman`)

	in[0].Set, in[0].Lock = nil, lockOf(in[0])+".gone"
	_, err = offline.Build(t.Context(), in, builder.Locked)
	wantErrors(t, err, `needs the lock, which does not exist.*\[Lock .*release.yaml\]`)
}

func TestALockThatCannotBeRead(t *testing.T) {
	const header = "apiVersion: waybill.dev/v1\nkind: Lock\n"
	for text, want := range map[string]string{
		"apiVersion: waybill.dev/v2\nkind: Lock\n":             `release.lock:1: .*newer format`,
		header + "images:\n- {source: a, digest: sha256:12}\n": `release.lock:4: .*has a digest that is not`,
		header + "<<<<<<< HEAD\nimages: []\n":                  `release.lock:\d: .*not valid YAML`,
	} {
		refused(t, files{"release.yaml": bare, "release.lock": text}, want)
	}
}

func TestImagesThatDoNotExistAreBadInput(t *testing.T) {
	missing := asking(func(reference string) (string, error) {
		if strings.HasSuffix(reference, ":v9") {
			return "", fs.ErrNotExist
		}
		return reference, nil
	})
	in := input(t, files{
		"release.yaml": built.Header + "labels:\n  kube_tag: v1.34.3\n  coredns_tag: v9\nimages: [a.example.com/x:v9]\noverlay: []\n",
	})
	_, err := missing.Build(t.Context(), []builder.Input{in}, builder.Resolve)
	wantErrors(t, err, `release.yaml:7: .*coredns:v9.* does not exist`, `release.yaml:8: .*x:v9.* does not exist`,
		`release.yaml:9: .*unknown field`)

	down := asking(func(string) (string, error) { return "", errors.New("connection refused") })
	_, err = down.Build(t.Context(), []builder.Input{input(t, files{"release.yaml": bare + "images: [a.example.com/x:1]\n"})},
		builder.Resolve)
	equal(t, "exit code for a registry that is down", errkind.Of(err), errkind.Failed)
}

func TestImagesResolveAllAtOnceAndOnlyOnce(t *testing.T) {
	const release = bare + "images: [a.example.com/x:1, a.example.com/x:2, a.example.com/x:3, a.example.com/x:4, a.example.com/x:5]\n"
	var (
		mu    sync.Mutex
		asked int
	)
	all := make(chan struct{})
	b := asking(func(reference string) (string, error) {
		mu.Lock()
		asked++
		if asked == 5 {
			close(all)
		}
		mu.Unlock()
		select {
		case <-all:
			return reference, nil
		case <-time.After(time.Minute):
			return "", errors.New("the other look-ups never started")
		}
	})
	result, err := b.Lock(t.Context(), []builder.Input{
		input(t, files{"release.yaml": release}), input(t, files{"release.yaml": release}),
	}, builder.LockOptions{})
	write(t, result, err)
	equal(t, "locks and look-ups", []int{len(result.Files), asked}, []int{2, 5})
}
