package node

import (
	"bytes"
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

// maxStoredSize bounds a stored manifest, layer or proof. It is the limit of a bundle's layer.
const maxStoredSize = 64 << 20

// An origin is a verified bundle, with what the host stores of it.
type origin struct {
	source
	bundle *bundle.Bundle
	stored bundle.Artifact
	proof  []byte
}

// load returns the source's bundle, from the host's store if it is there.
func (r *run) load(ctx context.Context, from source, keys []signature.Verifier) (*origin, error) {
	digest, err := from.Digest(ctx)
	if err != nil {
		return nil, err
	}
	o := r.recall(digest)
	o.source = from
	o.proof, err = r.verify(ctx, from, digest, keys, o.proof)
	if err != nil || o.bundle != nil {
		return o, err
	}
	if o.bundle, err = from.Bundle(ctx); err != nil {
		return nil, err
	}
	if o.bundle.Unpinned {
		return nil, problem.WithHints(problem.BadInputf("%s %s is a draft, whose images are not pinned", o.bundle.Name, o.bundle.Version),
			problem.Hint{To: "pin them", Use: "PinnedBuild"})
	}
	o.stored.Manifest, o.stored.Layer = from.Raw()
	return o, nil
}

// recall returns what is stored and intact of the bundle with that digest.
func (r *run) recall(digest v1.Hash) *origin {
	o := &origin{}
	for _, release := range r.releases {
		blobs := r.store.Blobs(release.Name)
		for _, generation := range release.Generations {
			if generation.Digest != digest.String() {
				continue
			}
			if proof, ok := blobs.Read(generation.Proof, maxStoredSize); ok {
				o.proof = proof
			}
			manifest, hasManifest := blobs.Read(generation.Manifest, maxStoredSize)
			layer, _ := blobs.Read(generation.Layer, maxStoredSize)
			b, err := bundle.Read(manifest, func(v1.Descriptor) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layer)), nil })
			if hasManifest && err == nil && b.Digest == digest {
				o.bundle, o.stored = b, bundle.Artifact{Manifest: manifest, Layer: layer}
				return o
			}
		}
	}
	return o
}
