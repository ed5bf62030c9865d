// Package bundle defines Waybill's release format: how a bundle is packed and read, how its images are named, and how facts are filled
// into its host files. It does not use the network.
package bundle

import (
	"bytes"
	"io"
	"iter"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
)

const (
	metadataFile = "bundle.json"
	sbomFile     = "sbom.cdx.json"
)

// A Bundle is a release that has been read and checked against its digest.
type Bundle struct {
	Metadata
	// Digest is the digest of the bundle's manifest, which identifies the release.
	Digest v1.Hash

	files map[string][]byte
}

// A Release identifies a release in a report.
type Release struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Digest is the digest of the release's bundle.
	Digest string `json:"digest"`
}

// Files yields each file's name and content, in order of name.
func (b *Bundle) Files() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, name := range slices.Sorted(maps.Keys(b.files)) {
			if !yield(name, b.files[name]) {
				return
			}
		}
	}
}

// File returns the content of a file such as "manifests/kustomization.yaml", or nil.
func (b *Bundle) File(name string) []byte { return b.files[name] }

// NodeGroup returns the group with that name.
func (b *Bundle) NodeGroup(name string) (NodeGroup, bool) {
	i := slices.IndexFunc(b.NodeGroups, func(g NodeGroup) bool { return g.Name == name })
	if i < 0 {
		return NodeGroup{}, false
	}
	return b.NodeGroups[i], true
}

// HostFileName returns the name under which a bundle stores the file that a node group installs at the absolute path.
func HostFileName(group, path string) string { return "node/" + group + path }

// ObjectsFileName returns the name of the file in a bundle that holds a component's objects.
func ObjectsFileName(component string) string { return "manifests/" + component + "/objects.yaml" }

// HooksFileName returns the name of the file in a bundle that holds those of a component's hooks which have the same name as another of
// its objects. They are kept apart because a kustomization cannot list both.
func HooksFileName(component string) string { return "manifests/" + component + "/hooks.yaml" }

// An Artifact is a bundle or a chart as a registry stores it: an OCI image
// manifest with its config and its one layer.
type Artifact struct {
	Manifest, Config, Layer []byte
}

// Digest returns the digest of the manifest, which identifies the artifact.
func (a Artifact) Digest() v1.Hash { return artifact.Digest(a.Manifest) }

// Read reads the artifact as a bundle, with the checks of the function Read.
func (a Artifact) Read() (*Bundle, error) {
	return Read(a.Manifest, func(v1.Descriptor) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(a.Layer)), nil })
}
