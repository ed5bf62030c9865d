package registry_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// newer builds 1.1.0, in which the first image has one more layer, and a new image has the old base.
func (w *world) newer(size int64) string {
	images := sample.Images(len(w.images)+1, size)
	images[0].Source = "upstream.example/team/app0:v2"
	images[0].Layers = append(images[0].Layers, sample.Layer{Seed: "patch", Size: 10})
	images[len(w.images)].Layers = images[0].Layers[:1]
	w.images = w.publish(images)
	return w.build("1.1.0", w.images)
}

// The fixtures were written by the first Waybill that had archives. They are never written again.
func TestFormat1StaysReadableAndIsWrittenAlike(t *testing.T) {
	w := newWorld(t, nil)
	const base, delta = "testdata/format-1.tar", "testdata/format-1-delta.tar"
	w.mirror(w.path("base.tar"), base)
	must(w.tryMirror(w.path("delta.tar"), registry.MirrorOptions{Since: w.open(base)}, delta))
	for fixture, written := range map[string]string{base: "base.tar", delta: "delta.tar"} {
		if !bytes.Equal(must(os.ReadFile(fixture)), must(os.ReadFile(w.path(written)))) {
			t.Errorf("%s is written differently now", fixture)
		}
		must(w.verify(w.mirror(w.site.location(), base, fixture).Releases[0]))
	}
	must(w.verify(w.site.location() + "/platform-bundle:1.1.0"))
}

func TestDelta(t *testing.T) {
	const size = 100_000
	w := newWorld(t, sample.Images(2, size))
	base, delta := w.path("base.tar"), w.path("delta.tar")
	w.mirror(base, w.folder)
	newer := w.newer(size)
	attach(t, w.open(newer)[0].Subject(), "sig", "new")
	for _, old := range []string{base, w.folder} {
		report := must(w.tryMirror(delta, registry.MirrorOptions{Since: w.open(old)}, newer))
		if got := must(os.Stat(delta)).Size(); got > size || report.AssumedBytes < 14*size {
			t.Errorf("since %s: the delta has %d bytes and leaves out %d", old, got, report.AssumedBytes)
		}
	}
	w.upstream.use(answer(".", http.StatusTeapot, "GONE"))
	baseName := "platform:1.0.0@" + w.open(base)[0].Bundle.Digest.String()
	if report := must(w.verify(delta)); !slices.Equal(report.Bases, []string{baseName}) {
		t.Errorf("verify names the bases %q", report.Bases)
	}

	for _, to := range []string{w.site.location(), w.path("folder"), w.path("whole.tar")} {
		_, err := w.tryMirror(to, registry.MirrorOptions{}, delta)
		wantError(t, err, errkind.Refused, baseName)
		if _, err := os.Stat(to); err == nil || len(w.site.seen("^P")) > 0 {
			t.Errorf("%s: something was written", to)
		}
	}
	for _, to := range []string{w.site.location(), w.path("folder")} {
		w.mirror(to, base)
		location := w.mirror(to, delta).Releases[0]
		wantNotes(t, w.open(location)[0].Subject(), "sig:new")
		must(w.verify(location))
	}
	wantImages(t, w.site.direct+"/site", w.images)
	if report := must(w.verify(w.mirror(w.path("whole.tar"), delta, base).Releases[0])); report.AssumedBlobs > 0 {
		t.Error("a delta and its base did not make a whole")
	}
}

func TestSplit(t *testing.T) {
	w := newWorld(t, sample.Images(2, 5000))
	whole, split := w.path("whole.tar"), w.path("split.tar")
	w.mirror(whole, w.folder)
	write := func(size int64) (parts []string) {
		must(w.tryMirror(split, registry.MirrorOptions{Split: size}, whole))
		var joined []byte
		parts = must(filepath.Glob(split + ".part*"))
		for _, part := range parts {
			content := must(os.ReadFile(part))
			joined = append(joined, content...)
			if int64(len(content)) > size {
				t.Errorf("%s has %d bytes", part, len(content))
			}
		}
		if !bytes.Equal(joined, must(os.ReadFile(whole))) {
			t.Fatalf("parts of %d bytes do not join to the archive", size)
		}
		must(w.verify(parts[0]))
		return parts
	}
	for _, size := range []int64{3001, must(os.Stat(whole)).Size(), 1 << 30, 20_480} {
		write(size)
	}
	for name, damage := range map[string]func(part string){
		"is missing": func(part string) { check(t, os.Remove(part)) },
		"has 100 ":   func(part string) { check(t, os.Truncate(part, 100)) },
		"is damaged": func(part string) { check(t, os.WriteFile(part, bytes.Repeat([]byte{1}, 20_480), 0o644)) },
	} {
		part := write(20_480)[2]
		damage(part)
		_, err := w.tryMirror(w.site.location(), registry.MirrorOptions{}, split)
		wantError(t, err, errkind.Refused, part+" "+name)
		w.wantNoRelease()
	}
	write(20_480)
	list := string(must(os.ReadFile(split + ".sha256")))
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(list, "\n", "\r\n"), strings.ReplaceAll(list, "\n", " \n\n"), strings.TrimSpace(list),
	} {
		check(t, os.WriteFile(split+".sha256", []byte(saved), 0o644))
		w.mirror(w.site.location(), split)
	}
	w.wantSite()
	check(t, os.WriteFile(split+".sha256", []byte(strings.Replace(list, "format 1", "format 2", 1)), 0o644))
	_, err := w.verify(split)
	wantError(t, err, errkind.BadInput, "upgrade Waybill")
}

// Wherever an archive is cut or a bit of it flips, it either is refused or still holds all that it did.
func TestDamagedArchiveNeverPassesForLess(t *testing.T) {
	w := newWorld(t, sample.Images(1, 700))
	attach(t, w.open(w.folder)[0].Subject(), "sig", "one")
	w.mirror(w.path("good.tar"), w.folder)
	w.upstream.use(answer(".", http.StatusTeapot, "GONE"))
	good := must(os.ReadFile(w.path("good.tar")))
	dice := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		bad, at := slices.Clone(good), dice.IntN(len(good))
		switch i % 4 {
		case 0:
			bad = bad[:at]
		case 1:
			bad = bad[:at&^511]
		default:
			bad[at] ^= 1 << dice.IntN(8)
		}
		check(t, os.WriteFile(w.path("bad.tar"), bad, 0o644))
		out := w.path(fmt.Sprint(i, ".tar"))
		_, err := w.tryMirror(out, registry.MirrorOptions{}, w.path("bad.tar"))
		written, readErr := os.ReadFile(out)
		switch {
		case err == nil && !bytes.Equal(written, good):
			t.Fatalf("case %d, at byte %d: something was lost in silence", i, at)
		case err != nil && (readErr == nil || !strings.Contains(err.Error(), "bad.tar")):
			t.Fatalf("case %d, at byte %d: an archive was written, or the damage is not named: %v", i, at, err)
		}
	}
}

func TestInterruptedDownloadGoesOnInTheNextRun(t *testing.T) {
	const size = 10 << 20
	w := newWorld(t,
		[]sample.Image{{Source: "upstream.example/large:v1", OnePlatform: true, Layers: []sample.Layer{{Seed: "large", Size: size}}}})
	for _, to := range []string{w.path("a.tar"), w.path("folder")} {
		ctx, interrupt := context.WithCancel(t.Context())
		w.options.Observe = onProgress(func(p registry.Progress) {
			if p.Moved > size*9/10 {
				interrupt()
			}
		})
		_, err := w.client().Mirror(ctx, w.open(w.folder), to, registry.MirrorOptions{})
		if _, openErr := w.verify(to); !errors.Is(err, context.Canceled) || openErr == nil {
			t.Fatalf("%s: the interrupted run returned %v, and left something that opens with %v", to, err, openErr)
		}
		if report := w.mirror(to, w.folder); report.Bytes > size/4 {
			t.Errorf("%s: the rerun moved %d bytes", to, report.Bytes)
		}
		must(w.verify(to))
	}
	if left := slices.Concat(must(filepath.Glob(w.path("*partial"))), must(filepath.Glob(w.path("*/*partial")))); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestTarOfAFolderIsAnArchive(t *testing.T) {
	w := newWorld(t, nil)
	var out bytes.Buffer
	entries := tar.NewWriter(&out)
	check(t, errors.Join(entries.AddFS(os.DirFS(w.folder)), entries.Close(), os.WriteFile(w.path("a.tar"), out.Bytes(), 0o644)))
	w.mirror(w.site.location(), w.path("a.tar"))
	w.wantSite()
}
