package registry_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

func TestServeBaseAndDelta(t *testing.T) {
	w := newWorld(t, sample.Images(2, 1000))
	base, delta, older := w.path("base.tar"), w.path("delta.tar"), w.images
	attach(t, w.open(w.folder)[0].Subject(), "sig", "first")
	attach(t, w.open(w.folder)[0].Subject(), "", "first")
	w.mirror(base, w.folder)
	resigned := w.build("1.0.0", older)
	attach(t, w.open(resigned)[0].Subject(), "sig", "second")
	attach(t, w.open(resigned)[0].Subject(), "", "second")
	must(w.tryMirror(delta, registry.MirrorOptions{Since: w.open(base), Split: 10_000}, w.newer(1000)))

	_, err := registry.NewServer(t.Context(), []string{delta}, "", nil)
	wantError(t, err, errkind.Refused, "platform:1.0.0@sha256:")
	_, err = registry.NewServer(t.Context(), []string{base, w.build("1.0.0", nil)}, "", nil)
	wantError(t, err, errkind.BadInput, "platform:1.0.0")

	server := must(registry.NewServer(t.Context(), []string{delta, base, resigned}, "/team/k8s/", nil))
	defer server.Close()
	address := listen(t, server)
	wantImages(t, address+"/team/k8s", slices.Concat(older, w.images))
	for _, release := range server.Releases() {
		must(w.verify("oci://" + address + "/" + release))
	}
	wantNotes(t, w.open("oci://" + address + "/team/k8s/platform-bundle:1.0.0")[0].Subject(), ":first", ":second", "sig:first",
		"sig:second")
	if tags := must(remote.List(must(name.NewRepository(address+"/team/k8s/"+older[0].Path)), remote.WithPageSize(1))); len(tags) != 6 {
		t.Errorf("tags: %q", tags)
	}

	chart := "/v2/team/k8s/platform/"
	layer := must(must(remote.Image(must(name.NewTag(address + "/team/k8s/platform:1.0.0")))).Manifest()).Layers[0].Digest.String()
	for request, want := range map[string]int{
		"GET " + chart + "blobs/" + layer:                          http.StatusPartialContent,
		"GET " + chart + "manifests/" + layer:                      http.StatusNotFound,
		"GET " + chart + "manifests/9.9.9":                         http.StatusNotFound,
		"GET " + chart + "blobs/sha256:" + strings.Repeat("0", 64): http.StatusNotFound,
		"GET " + chart + "blobs/sha256:..":                         http.StatusBadRequest,
		"GET /v2/platform/manifests/1.0.0":                         http.StatusNotFound,
		"DELETE " + chart + "manifests/1.0.0":                      http.StatusMethodNotAllowed,
		"POST " + chart + "blobs/uploads/":                         http.StatusMethodNotAllowed,
	} {
		method, path, _ := strings.Cut(request, " ")
		r, got := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
		r.Header.Set("Range", "bytes=1-1")
		server.ServeHTTP(got, r)
		if body := must(io.ReadAll(got.Body)); got.Code != want || (want == http.StatusPartialContent && string(body) != "\x8b") {
			t.Errorf("%s: %d %q, want %d", request, got.Code, body, want)
		}
	}
}
