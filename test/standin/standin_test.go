package standin_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/waybill-dev/waybill/test/standin"
)

func TestImagesAreValidAndStable(t *testing.T) {
	server := httptest.NewServer(standin.New(standin.Options{Missing: []string{"pause:0"}}))
	defer server.Close()
	reference := func(tag string) name.Reference {
		r, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/any/prefix/pause:" + tag)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	index, err := remote.Index(reference("3.10"))
	if err != nil {
		t.Fatal(err)
	}
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	const want = "sha256:46ae61ed5a8e63867dc821e2a481ce50815b99906df3aac3ec0c47081540598f"
	if got, err := index.Digest(); err != nil || got.String() != want {
		t.Errorf("digest = %s, %v; want %s", got, err, want)
	}
	if _, err := remote.Index(reference("0")); err == nil {
		t.Error("a missing image exists")
	}
}
