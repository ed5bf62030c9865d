package registry_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

const noteType = "application/vnd.example.note"

// attach attaches a stand-in, shaped as cosign's are, whose one layer has a note as its annotation.
func attach(t testing.TB, subject *registry.Subject, suffix, note string) v1.Hash {
	t.Helper()
	a := bundle.Artifact(must(artifact.New(types.OCIConfigJSON, []byte("{}"), noteType, []byte("about "+subject.Digest.String()), nil)))
	var m v1.Manifest
	check(t, json.Unmarshal(a.Manifest, &m))
	m.Layers[0].Annotations = map[string]string{"note": note}
	if suffix == "" {
		m.Subject, m.ArtifactType = new((*oci.Subject)(subject).Descriptor()), noteType
	}
	a.Manifest = must(json.Marshal(m))
	check(t, (*oci.Subject)(subject).Attach(t.Context(), suffix, a.Manifest, a.Config, a.Layer))
	return a.Digest()
}

func subjectAt(t testing.TB, reference string) *registry.Subject {
	return must(must(registry.New(registry.Options{})).ImageSubject(t.Context(), reference))
}

func wantNotes(t testing.TB, subject *registry.Subject, want ...string) {
	t.Helper()
	var got []string
	for _, a := range must((*oci.Subject)(subject).Attachments(t.Context())) {
		for _, layer := range a.Layers {
			must((*oci.Subject)(subject).Blob(t.Context(), layer))
			got = append(got, a.Suffix+":"+layer.Annotations["note"])
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", subject.Digest, got, want)
	}
}

func TestAttachmentsCrossTheGap(t *testing.T) {
	noList := answer("/tags/list", http.StatusMethodNotAllowed, "UNSUPPORTED")
	for label, c := range map[string]struct {
		fromAPI, toAPI bool
		use            []middleware
	}{
		"tag to tag": {}, "API to tag": {fromAPI: true}, "tag to API": {toAPI: true}, "API to API": {fromAPI: true, toAPI: true},
		"no list of tags": {use: []middleware{noList}},
	} {
		t.Run(label, func(t *testing.T) {
			w := newWorld(t, nil)
			w.upstream, w.site = newHost(t, memory.WithReferrersSupport(c.fromAPI)), newHost(t, memory.WithReferrersSupport(c.toAPI))
			w.upstream.use(c.use...)
			w.site.use(c.use...)
			w.options.ImagesFrom = "oci://" + w.upstream.address
			w.images = w.publish(sample.Images(1, 10))
			w.folder = w.build("1.0.0", w.images)
			image := w.images[0]
			_, platforms, err := w.client().ResolveImage(t.Context(), image.Source)
			check(t, err)
			at := func(prefix, digest string) *registry.Subject { return subjectAt(t, prefix+"/"+image.Path+"@"+digest) }
			attach(t, at(w.upstream.direct, image.Digest), "sig", "index")
			attach(t, at(w.upstream.direct, platforms["linux/arm64"]), "att", "platform")
			referrer := attach(t, at(w.upstream.direct, platforms["linux/arm64"]), "", "sbom").String()
			attach(t, at(w.upstream.direct, referrer), "", "of the sbom")
			release := w.open(w.folder)[0]
			attach(t, release.Subject(), "sig", "bundle")
			attach(t, release.Subject(), "", "provenance")
			attach(t, must(release.ChartSubject(t.Context())), "sig", "chart")

			w.mirror(w.path("a.tar"), w.folder)
			arrived := w.open(w.mirror(w.site.location(), w.path("a.tar")).Releases[0])[0]

			site := w.site.direct + "/site"
			wantNotes(t, at(site, image.Digest), "sig:index")
			wantNotes(t, at(site, platforms["linux/arm64"]), ":sbom", "att:platform")
			wantNotes(t, at(site, referrer), ":of the sbom")
			wantNotes(t, arrived.Subject(), ":provenance", "sig:bundle")
			wantNotes(t, must(arrived.ChartSubject(t.Context())), "sig:chart")
			subject := w.site.ref("site/platform-bundle@" + arrived.Bundle.Digest.String()).(name.Digest)
			listed := must(must(remote.Referrers(subject)).IndexManifest())
			if len(listed.Manifests) != 1 || (!c.toAPI && listed.Manifests[0].ArtifactType != noteType) {
				t.Errorf("another client sees the referrers %+v", listed.Manifests)
			}
			if fallback := w.site.digest("site/platform-bundle:sha256-" + arrived.Bundle.Digest.Hex); (fallback == "") != c.toAPI {
				t.Errorf("the fallback tag is %q", fallback)
			}
			w.site.use(c.use...)
			w.mirror(w.site.location(), w.path("a.tar"))
			if writes := w.site.seen("^P"); len(writes) > 0 {
				t.Errorf("the rerun wrote %q", writes)
			}
		})
	}
}

func TestSignaturesAreMerged(t *testing.T) {
	w := newWorld(t, sample.Images(1, 10))
	for _, to := range []string{w.site.location(), w.path("folder")} {
		folder := w.build("1.0.0", w.images)
		location := w.mirror(to, folder).Releases[0]
		for _, suffix := range []string{"sig", ""} {
			attach(t, w.open(location)[0].Subject(), suffix, "theirs")
			attach(t, w.open(folder)[0].Subject(), suffix, "ours")
		}
		w.mirror(to, folder)
		wantNotes(t, w.open(location)[0].Subject(), ":ours", ":theirs", "sig:ours", "sig:theirs")
		if report := w.mirror(to, folder); report.Manifests != 0 {
			t.Errorf("%s: merging again wrote %d manifests", to, report.Manifests)
		}
		must(w.verify(location))
	}
}

func TestLaterSignatureOfAMirroredImageArrives(t *testing.T) {
	w := newWorld(t, sample.Images(1, 10))
	w.mirror(w.site.location(), w.folder)
	attach(t, subjectAt(t, w.upstream.direct+"/"+w.images[0].Path+":v1"), "sig", "late")
	w.mirror(w.site.location(), w.folder)
	wantNotes(t, subjectAt(t, w.site.direct+"/site/"+w.images[0].Path+":v1"), "sig:late")
}

func TestMissedSignatureFailsTheRun(t *testing.T) {
	w := newWorld(t, sample.Images(1, 10))
	attach(t, subjectAt(t, w.upstream.direct+"/"+w.images[0].Path+":v1"), "sig", "index")
	w.upstream.use(answer(`\.sig$`, http.StatusNotFound, "MANIFEST_UNKNOWN"))
	_, err := w.tryMirror(w.site.location(), registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.Failed, "signatures", "app0")

	w.upstream.use()
	w.site.use(answer(`^PUT .*\.sig$`, http.StatusPreconditionFailed, "PRECONDITION"))
	_, err = w.tryMirror(w.site.location(), registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.Failed, "immutable")
	w.wantNoRelease()
}

func TestArchiveTakesNoAttachment(t *testing.T) {
	w := newWorld(t, nil)
	w.mirror(w.path("a.tar"), w.folder)
	a := bundle.Artifact(must(artifact.New(types.OCIConfigJSON, []byte("{}"), noteType, []byte("x"), nil)))
	err := (*oci.Subject)(w.open(w.path("a.tar"))[0].Subject()).Attach(t.Context(), "sig", a.Manifest, a.Config, a.Layer)
	wantError(t, err, errkind.BadInput, "folder")
}
