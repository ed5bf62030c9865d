package main

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/standin"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// interrupter ends a server as soon as it prints an address.
type interrupter context.CancelFunc

func (i interrupter) Write(p []byte) (int, error) {
	i()
	return len(p), nil
}

func TestServeWarnsOfMissingImages(t *testing.T) {
	image := bundle.Naming{}.Image("upstream.example/pause:3", standin.New(standin.Options{}).Digest("pause", "3"))
	for _, images := range [][]bundle.Image{nil, {image}} {
		folder := t.TempDir()
		if err := sample.WriteRelease(folder, bundle.Metadata{Name: "platform", Version: "1.0.0", Images: images}); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var stderr bytes.Buffer
		root := newRoot()
		root.SetArgs([]string{"serve", folder, "--listen", "127.0.0.1:0"})
		root.SetOut(interrupter(cancel))
		root.SetErr(&stderr)
		err := root.ExecuteContext(ctx)
		warned := strings.Contains(stderr.String(), "no served folder or archive holds 1 image of platform 1.0.0")
		if err != nil || warned != (images != nil) {
			t.Errorf("with %d images: %v\n%s", len(images), err, &stderr)
		}
	}
}
