package registry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A Relay is an http.Handler that serves one image of a release to a container runtime, from whichever
// location the release is in. It answers pulls by digest, under any repository name.
type Relay struct {
	// Size is the compressed size of the platform's layers.
	Size int64

	from oci.Repository
	mu   sync.Mutex
	// blobs holds the blobs of the manifests that were served. No others are served.
	blobs map[string]v1.Descriptor
	err   error
}

// RelayImage finds one of the release's images as OpenImageFile does, and checks that it is built for the platform.
func (r *Release) RelayImage(ctx context.Context, reference, platform string) (*Relay, error) {
	from, image, err := r.locateImage(ctx, reference)
	if err == nil {
		image, err = oci.ForPlatform(ctx, from, image, platform)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", reference, err)
	}
	relay := &Relay{from: from, blobs: map[string]v1.Descriptor{}}
	for _, layer := range image.Layers {
		relay.Size += layer.Size
	}
	return relay, nil
}

// Err returns the error of the last request that failed, which is more specific than the runtime's message.
func (r *Relay) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	folder, digest := path.Split(request.URL.Path)
	r.mu.Lock()
	blob, known := r.blobs[digest]
	r.mu.Unlock()
	var err error
	if _, invalid := v1.NewHash(digest); invalid == nil && path.Base(folder) == "manifests" {
		err = r.serveManifest(w, request, digest)
	} else if known && path.Base(folder) == "blobs" {
		err = r.serveBlob(w, request, blob)
	} else if request.URL.Path != "/v2/" {
		http.NotFound(w, request)
	}
	if err != nil && request.Context().Err() == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err = err
	}
}

func (r *Relay) serveManifest(w http.ResponseWriter, request *http.Request, digest string) error {
	m, err := r.from.Manifest(request.Context(), digest)
	if err != nil {
		http.NotFound(w, request)
		return err
	}
	r.mu.Lock()
	for _, blob := range m.Blobs() {
		r.blobs[blob.Digest.String()] = blob
	}
	r.mu.Unlock()
	describeContent(w, m.Descriptor())
	_, err = w.Write(m.Raw)
	return err
}

func (r *Relay) serveBlob(w http.ResponseWriter, request *http.Request, blob v1.Descriptor) error {
	content, err := oci.ReadBlob(request.Context(), r.from, blob)
	if err != nil {
		http.NotFound(w, request)
		return err
	}
	defer content.Close()
	describeContent(w, blob)
	if request.Method == http.MethodHead {
		return nil
	}
	_, err = io.Copy(w, content)
	return err
}

func describeContent(w http.ResponseWriter, d v1.Descriptor) {
	w.Header().Set("Content-Type", string(d.MediaType))
	w.Header().Set("Content-Length", strconv.FormatInt(d.Size, 10))
	w.Header().Set("Docker-Content-Digest", d.Digest.String())
}
