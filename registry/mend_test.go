package registry_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// deleteBlob removes a blob from the site.
func (w *world) deleteBlob(repository, digest string) {
	address := "http://" + w.site.direct + "/v2/site/" + repository + "/blobs/" + digest
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(w.Context(), http.MethodDelete, address, nil)))
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		w.Errorf("deleting %s: %s", digest, response.Status)
	}
}

func (w *world) deleteLayer(image int) {
	path := w.images[image].Path
	w.deleteBlob(path, must(must(remote.Image(w.site.ref("site/" + path + ":v1"))).Manifest()).Layers[2].Digest.String())
}

func TestPlainMirrorMendsALostLayer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(2, 100))
	w.mirror(w.site.location(), w.folder)
	for _, from := range []string{w.folder, w.build("1.1.0", w.images)} {
		w.deleteLayer(1)
		w.upstream.use()
		must(w.verify(w.mirror(w.site.location(), from).Releases[0]))
		if fetched := w.upstream.seen("^GET .*/blobs/"); len(fetched) != 1 {
			t.Errorf("fetched %q, want the one layer", fetched)
		}
	}
}

func TestPlainMirrorMendsTheBlobsOfSignatures(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, from := range []string{w.signed("1.0.0", nil, "a"), w.signed("1.0.0", nil, "b")} {
		location := w.mirror(w.site.location(), from).Releases[0]
		for _, blob := range must((*oci.Subject)(w.open(location)[0].Subject()).Attachments(t.Context()))[0].Blobs()[:2] {
			w.deleteBlob("platform-bundle", blob.Digest.String())
		}
		must(w.verify(w.mirror(w.site.location(), from).Releases[0]))
	}
}

func TestLayerLostDuringTheRunKeepsTheReleaseUnseen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(2, 100))
	w.mirror(w.site.location(), w.build("0.9.0", w.images[:1]))
	w.site.use(before("^PUT .*app1/manifests/v1", func() { w.deleteLayer(0) }))
	_, err := w.tryMirror(w.site.location(), registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.Failed, "app0", "again")
	w.wantNoRelease()
	w.mirror(w.site.location(), w.folder)
	w.wantSite()
}

// hideSignatureTags lists only the tags v1 and 1.0.0, as a cache does that has been asked for nothing else.
func hideSignatureTags() middleware {
	return when("/tags/list", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = w.Write([]byte(`{"tags":["v1","1.0.0"]}`)) // the client reports a failure
	})
}

func TestUnlistedSignaturesAreCarried(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 10))
	image := w.images[0]
	_, platforms, err := w.client().ResolveImage(t.Context(), image.Source)
	check(t, err)
	at := func(prefix, digest string) *registry.Subject { return subjectAt(t, prefix+"/"+image.Path+"@"+digest) }
	attach(t, at(w.upstream.direct, image.Digest), "sig", "index")
	attach(t, at(w.upstream.direct, platforms["linux/arm64"]), "att", "platform")
	attach(t, at(w.upstream.direct, platforms["linux/amd64"]), "", "sbom")
	w.upstream.use(hideSignatureTags())
	middle, signed := newHost(t), w.signed("1.0.0", w.images, "bundle")
	dry := must(w.tryMirror(middle.location(), registry.MirrorOptions{DryRun: true}, signed))
	report := w.mirror(middle.location(), signed)
	if !slices.Equal(report.Copies, dry.Copies) || report.Copies[0].Attachments != 3 || report.Blobs != dry.Blobs {
		t.Errorf("the run reports %+v, and the dry run %+v", report, dry)
	}

	middle.use(hideSignatureTags())
	w.mirror(w.path("a.tar"), report.Releases[0])
	arrived := w.open(w.mirror(w.site.location(), w.path("a.tar")).Releases[0])[0]
	site := w.site.direct + "/site"
	wantNotes(t, arrived.Subject(), "sig:bundle")
	wantNotes(t, at(site, image.Digest), "sig:index")
	wantNotes(t, at(site, platforms["linux/arm64"]), "att:platform")
	wantNotes(t, at(site, platforms["linux/amd64"]), ":sbom")

	attach(t, at(w.upstream.direct, image.Digest), "att", "late")
	w.mirror(w.site.location(), w.folder)
	wantNotes(t, at(site, image.Digest), "att:late", "sig:index")
}

func TestRerunFindsWhatIsUnlistedOnAPlatform(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 10))
	_, platforms, err := w.client().ResolveImage(t.Context(), w.images[0].Source)
	check(t, err)
	platform := "/" + w.images[0].Path + "@" + platforms["linux/arm64"]
	w.upstream.use(hideSignatureTags())
	attach(t, subjectAt(t, w.upstream.direct+platform), "att", "first")
	w.site.use(answer(`^PUT .*\.att$`, http.StatusBadRequest, "MANIFEST_INVALID"))
	_, err = w.tryMirror(w.site.location(), registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.Failed, "attaching")
	w.site.use()
	w.mirror(w.site.location(), w.folder)
	wantNotes(t, subjectAt(t, w.site.direct+"/site"+platform), "att:first")

	attach(t, subjectAt(t, w.upstream.direct+platform), "sig", "later")
	w.mirror(w.site.location(), w.folder)
	wantNotes(t, subjectAt(t, w.site.direct+"/site"+platform), "att:first", "sig:later")
}

func TestSignatureThatWasCheckedIsCarried(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	location := w.mirror(w.site.location(), w.signed("1.0.0", nil, "checked")).Releases[0]
	client := w.client()
	release := must(client.Open(t.Context(), location, func(ctx context.Context, bundle *registry.Subject) error {
		_, err := (*oci.Subject)(bundle).Attachments(ctx)
		return err
	}))
	w.site.use(hideSignatureTags(), answer(`\.sig$`, http.StatusNotFound, "MANIFEST_UNKNOWN"))
	must(client.Mirror(t.Context(), []*registry.Release{release}, w.path("a.tar"), registry.MirrorOptions{}))
	wantNotes(t, w.open(w.path("a.tar"))[0].Subject(), "sig:checked")
}

func TestRerunMendsTheTablesOfAFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 10))
	var (
		mu      sync.Mutex
		notices []string
	)
	w.options.Observe = onWarning(func(message string) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, message)
	})
	folder, from := w.path("folder"), w.signed("1.0.0", w.images, "a")
	index, marker := filepath.Join(folder, "index.json"), filepath.Join(folder, "oci-layout")
	w.mirror(folder, from, w.build("0.9.0", nil))
	whole := must(os.ReadFile(index))
	for name, damage := range map[string]func() error{
		"an empty marker":    func() error { return os.Truncate(marker, 0) },
		"half a marker":      func() error { return os.Truncate(marker, 9) },
		"no marker":          func() error { return os.Remove(marker) },
		"a truncated index":  func() error { return os.Truncate(index, int64(len(whole)-300)) },
		"a garbled digest":   func() error { return os.WriteFile(index, garbleLastDigest(whole), 0o644) },
		"an index cut short": func() error { return errors.Join(os.Truncate(marker, 0), os.Truncate(index, int64(len(whole)-1))) },
	} {
		check(t, damage())
		if _, err := w.verify(folder); err == nil {
			t.Errorf("%s went unnoticed", name)
		}
		w.mirror(folder, from)
		// The other release's entries come early in the index, and are kept.
		if got := must(os.ReadFile(index)); string(got) != string(whole) {
			t.Errorf("after %s, the index is %s", name, got)
		}
		must(w.verify(folder))
	}
	check(t, os.Truncate(index, 0))
	must(w.verify(w.mirror(folder, from).Releases[0]))
	if len(notices) != 4 || !strings.Contains(notices[3], "mirror them again") {
		t.Errorf("want a notice for each damaged index, got %q", notices)
	}

	check(t, os.WriteFile(marker, []byte(`{"imageLayoutVersion":"2.0.0"}`), 0o644))
	_, err := w.tryMirror(folder, registry.MirrorOptions{}, from)
	wantError(t, err, errkind.BadInput, "version 1")
	theirs := t.TempDir()
	check(t, os.WriteFile(filepath.Join(theirs, "index.json"), []byte("a website's"), 0o644))
	_, err = w.tryMirror(theirs, registry.MirrorOptions{}, from)
	wantError(t, err, errkind.BadInput, "holds other files")
}

func TestMissingIndexIsALossUnlessNoneWasEverWritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 10))
	var losses atomic.Int32
	w.options.Observe = onWarning(func(message string) {
		if strings.Contains(message, "index.json was missing") && strings.Contains(message, "mirror them again") {
			losses.Add(1)
		}
	})
	folder, from := w.path("folder"), w.signed("1.0.0", w.images, "a")
	// cutOff leaves a blob in the folder, and writes no index.
	cutOff := func(content string) {
		stopped := errors.New("stopped")
		l := must(layout.CreateFolder(folder, nil))
		_, err := l.Write(t.Context(), nil, func(bool) error {
			return errors.Join(l.Repository("a").PutBlob(t.Context(), oci.Bytes(content).Transfer()), stopped)
		})
		if !errors.Is(err, stopped) {
			t.Fatal(err)
		}
	}
	mirror := func(when string, want int32) {
		must(w.verify(w.mirror(folder, from).Releases[0]))
		if got := losses.Swap(0); got != want {
			t.Errorf("%s: got %d warnings, want %d", when, got, want)
		}
	}
	cutOff("first")
	cutOff("second")
	mirror("after first runs that were cut off", 0)
	check(t, os.Remove(filepath.Join(folder, "index.json")))
	mirror("after the index was lost", 1)
	mirror("once it is mended", 0)
	check(t, os.Remove(filepath.Join(folder, "index.json")))
	cutOff("third")
	mirror("after the index was lost and a run was cut off", 1)
}

func garbleLastDigest(index []byte) []byte {
	garbled := slices.Clone(index)
	garbled[strings.LastIndex(string(index), `"sha256:`)+10] = '?'
	return garbled
}
