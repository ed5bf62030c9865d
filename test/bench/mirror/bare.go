package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"
)

// bare is the least that a copy can do: everything at once, one POST and one streamed PUT
// for a new blob, a mount for a shared one, and no check, retry, login or signature.
type bare struct {
	ctx      context.Context
	client   *http.Client
	from, to string
	// uploads holds, by digest, a function that sends the blob once and returns its repository.
	uploads sync.Map
}

func bareCopy(ctx context.Context, from, to string, images []string) error {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	b := &bare{ctx: ctx, client: &http.Client{Transport: transport}, from: "http://" + from + "/v2/", to: "http://" + to + "/v2/"}
	var group errgroup.Group
	for _, image := range images {
		repository, tag, _ := strings.Cut(image, ":")
		group.Go(func() error { return b.manifest(repository, tag) })
	}
	return group.Wait()
}

func (b *bare) send(method, url, contentType string, body io.Reader, size int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(b.ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = size
	request.Header.Set("Accept", string(types.OCIImageIndex+","+types.OCIManifestSchema1))
	request.Header.Set("Content-Type", contentType)
	response, err := b.client.Do(request)
	if err == nil && response.StatusCode >= 300 {
		response.Body.Close()
		return nil, fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return response, err
}

// write returns the Location of the answer.
func (b *bare) write(method, url, contentType string, body io.Reader, size int64) (string, error) {
	response, err := b.send(method, url, contentType, body, size)
	if err != nil {
		return "", err
	}
	return response.Header.Get("Location"), response.Body.Close()
}

func (b *bare) manifest(repository, reference string) error {
	path := repository + "/manifests/" + reference
	response, err := b.send(http.MethodGet, b.from+path, "", nil, 0)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	var m struct {
		Config            *v1.Descriptor
		Layers, Manifests []v1.Descriptor
	}
	if err := json.Unmarshal(raw, &m); err != nil {
		return err
	}
	var group errgroup.Group
	for _, child := range m.Manifests {
		group.Go(func() error { return b.manifest(repository, child.Digest.String()) })
	}
	if m.Config != nil {
		m.Layers = append(m.Layers, *m.Config)
	}
	for _, blob := range m.Layers {
		group.Go(func() error { return b.blob(repository, blob) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err = b.write(http.MethodPut, b.to+path, response.Header.Get("Content-Type"), bytes.NewReader(raw), int64(len(raw)))
	return err
}

func (b *bare) blob(repository string, blob v1.Descriptor) error {
	upload, _ := b.uploads.LoadOrStore(blob.Digest, sync.OnceValues(func() (string, error) {
		return repository, b.upload(repository, blob)
	}))
	holder, err := upload.(func() (string, error))()
	if err == nil && holder != repository {
		_, err = b.write(http.MethodPost, fmt.Sprintf("%s%s/blobs/uploads/?mount=%s&from=%s", b.to, repository, blob.Digest, holder), "",
			nil, 0)
	}
	return err
}

func (b *bare) upload(repository string, blob v1.Descriptor) error {
	location, err := b.write(http.MethodPost, b.to+repository+"/blobs/uploads/", "", nil, 0)
	if err != nil {
		return err
	}
	content, err := b.send(http.MethodGet, b.from+repository+"/blobs/"+blob.Digest.String(), "", nil, 0)
	if err != nil {
		return err
	}
	defer content.Body.Close()
	_, err = b.write(http.MethodPut, location+"&digest="+blob.Digest.String(), "application/octet-stream", content.Body, blob.Size)
	return err
}
