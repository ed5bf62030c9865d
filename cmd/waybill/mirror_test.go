package main

import (
	"bytes"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/standin"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

func TestMirrorAndVerifyPrint(t *testing.T) {
	images := standin.New(standin.Options{})
	upstream := httptest.NewServer(images)
	defer upstream.Close()
	folder, archive := t.TempDir(), filepath.Join(t.TempDir(), "a.tar")
	image := bundle.Naming{}.Image("upstream.example/pause:3", images.Digest("pause", "3"))
	if err := sample.WriteRelease(folder, bundle.Metadata{Name: "platform", Version: "1.0.0", Images: []bundle.Image{image}}); err != nil {
		t.Fatal(err)
	}
	mirror := []string{"mirror", folder, "--to", archive, "--split", "10kB", "--images-from", "oci://" + upstream.Listener.Addr().String()}
	for _, step := range []struct {
		args           []string
		stdout, stderr string
	}{
		{append(mirror, "--dry-run"), archive + ":upstream.example/pause:3", ""},
		{mirror, archive + "@sha256:", "Mirrored 1 release with 1 image"},
		{append(mirror, "-o", "json"), `"bytes": 0`, "Nothing to do"},
		{[]string{"verify", "--deep", archive}, "bundle, chart and 1 image", ""},
		{[]string{"verify", "--deep", folder}, "0 images", "holds none of the images"},
	} {
		var stdout, stderr bytes.Buffer
		root := newRoot()
		root.SetArgs(step.args)
		root.SetOut(&stdout)
		root.SetErr(&stderr)
		err := root.ExecuteContext(t.Context())
		if err != nil || !strings.Contains(stdout.String(), step.stdout) || !strings.Contains(stderr.String(), step.stderr) {
			t.Errorf("%q: %v\nstdout: %s\nstderr: %s", step.args, err, &stdout, &stderr)
		}
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{
		"4GB": 4e9, "4g": 4e9, "700MiB": 700 << 20, "1.5 GB": 15e8, "1000": 1000,
		"1,5GB": 0, "0": 0, "-1GB": 0, "big": 0, "9EiB": 0,
	} {
		var got byteSize
		if err := got.Set(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestProgressRateLeavesOutWhatWasThere(t *testing.T) {
	got := progressText(registry.Progress{Done: 400e6, Total: 1e9, Moved: 100e6}, 10*time.Second)
	if want := "400 MB of 1.0 GB, 10 MB/s, 1m0s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
