// Package signing_test runs both programs through signing and verifying, with no outside program.
package signing_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/test/internal/desk"
)

func TestMain(m *testing.M) { os.Exit(desk.Main(m)) }

// formats holds the flag that asks for each format.
var formats = map[string]string{"legacy": "", "sigstore-bundle": "--new-bundle-format"}

// newDesk returns a desk with the release's folder as $BUILT.
func newDesk(t *testing.T) *desk.Desk {
	t.Parallel()
	d := desk.New(t)
	d.Env["BUILT"] = desk.Built
	return d
}

// unchanged checks that nothing under a folder changes while f runs.
func unchanged(d *desk.Desk, dir string, f func()) {
	d.Helper()
	before := d.Tree(dir)
	f()
	if diff := cmp.Diff(before, d.Tree(dir)); diff != "" {
		d.Errorf("%s has changed:\n%s", dir, diff)
	}
}

func decode[T any](d *desk.Desk, text string) (value T) {
	d.Helper()
	d.Must(json.Unmarshal([]byte(text), &value))
	return value
}

func encode(d *desk.Desk, value any) string {
	d.Helper()
	text, err := json.Marshal(value)
	d.Must(err)
	return string(text)
}

const nameAnnotation = "org.opencontainers.image.ref.name"

// A layout is a release's folder, opened to be tampered with.
type layout struct {
	*desk.Desk
	dir string
}

func (l layout) index() v1.IndexManifest {
	return decode[v1.IndexManifest](l.Desk, l.Read(l.dir+"/index.json"))
}

func (l layout) blobFile(digest v1.Hash) string { return l.dir + "/blobs/sha256/" + digest.Hex }

// manifest returns the first manifest whose REPOSITORY:TAG has that start and end.
func (l layout) manifest(prefix, suffix string) (v1.Descriptor, v1.Manifest) {
	l.Helper()
	for _, entry := range l.index().Manifests {
		if name := entry.Annotations[nameAnnotation]; strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix) {
			return entry, decode[v1.Manifest](l.Desk, l.Read(l.blobFile(entry.Digest)))
		}
	}
	l.Fatalf("%s has no %s…%s", l.dir, prefix, suffix)
	return v1.Descriptor{}, v1.Manifest{}
}

func (l layout) add(like v1.Descriptor, content string) v1.Descriptor {
	var err error
	like.Digest, like.Size, err = v1.SHA256(strings.NewReader(content))
	l.Must(err)
	l.Write(l.blobFile(like.Digest), content)
	return like
}

// tag stores a manifest under REPOSITORY:TAG, in place of what was there.
func (l layout) tag(name string, manifest any) v1.Descriptor {
	entry := l.add(v1.Descriptor{
		MediaType: "application/vnd.oci.image.manifest.v1+json", Annotations: map[string]string{nameAnnotation: name},
	}, encode(l.Desk, manifest))
	index := l.index()
	index.Manifests = slices.DeleteFunc(index.Manifests, func(e v1.Descriptor) bool { return e.Annotations[nameAnnotation] == name })
	index.Manifests = append(index.Manifests, entry)
	l.Write(l.dir+"/index.json", encode(l.Desk, index))
	return entry
}

// untag removes every tag with a part in its name.
func (l layout) untag(part string) {
	index := l.index()
	index.Manifests = slices.DeleteFunc(index.Manifests, func(e v1.Descriptor) bool {
		return strings.Contains(e.Annotations[nameAnnotation], part)
	})
	l.Write(l.dir+"/index.json", encode(l.Desk, index))
}

// flip returns content with one bit in its middle changed.
func flip(content string) string {
	changed := []byte(content)
	changed[len(changed)/2] ^= 1
	return string(changed)
}
