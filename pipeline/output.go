package pipeline

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
)

const indexFile = "index.json"

// An output is the folder and the chart file of one built release.
type output struct {
	*writer
	options BuildOptions
	release builder.Release
	dir     string
}

func (o *output) chartFile() string { return o.dir + ".tgz" }

// checkOnlyOurs refuses to replace anything that no run of Waybill wrote.
func (o *output) checkOnlyOurs() error {
	if info, err := os.Stat(o.chartFile()); err == nil && info.IsDir() {
		return problem.BadInputf("%s is a folder; move it, or pass another --out", o.chartFile())
	}
	if info, err := os.Stat(o.dir); err == nil && !info.IsDir() {
		return problem.BadInputf("%s is a file; move it, or pass another --out", o.dir)
	}
	entries, _ := os.ReadDir(o.dir) // writing reports a folder that cannot be read
	for _, entry := range entries {
		name := entry.Name()
		if !slices.Contains([]string{"oci-layout", indexFile, "blobs", ".partial", ".DS_Store"}, name) && !staging.IsTemporary(name) {
			return problem.BadInputf("%s holds %s, which no build wrote; move it, or pass another --out", o.dir, name)
		}
	}
	return nil
}

// write stages the output. Its folder is locked.
func (o *output) write(ctx context.Context) (BuiltRelease, error) {
	r := o.release
	built := BuiltRelease{Name: r.Metadata.Name, Version: r.Metadata.Version, Digest: r.Bundle.Digest().String(), Path: o.dir, Chart: o.chartFile()}
	if err := o.checkOnlyOurs(); err != nil {
		return built, err
	}
	client, err := registry.New(registry.Options{})
	if err != nil {
		return built, err
	}
	err = o.stage.Contents(o.dir, indexFile, func(staged string) error {
		if err := o.fill(ctx, client, staged); err != nil || len(o.options.Signer.Keys) == 0 {
			return err
		}
		release, err := client.Open(ctx, o.placeIn(staged))
		if err != nil {
			return err
		}
		defer release.Close()
		signer := o.options.Signer
		signer.Source = findSource(ctx, signer.Source, r.File)
		built.Signatures, err = signer.sign(ctx, release, inputFiles(r, o.result.Files))
		return err
	})
	if err != nil {
		return built, err
	}
	return built, o.stage.File(o.chartFile(), r.Chart.Layer)
}

func (o *output) placeIn(dir string) string {
	return dir + ":" + o.release.Metadata.Name + ":" + o.release.Metadata.Version
}

// fill writes the release into the folder staged, which is about to replace the earlier output.
func (o *output) fill(ctx context.Context, client *registry.Client, staged string) error {
	r, earlier := o.release, o.dir
	same, foreign := o.readIndex()
	if same {
		// Signatures cannot be made again, so the same digest starts from all that it has.
		if err := copyLayout(staged, o.dir); err != nil {
			return err
		}
		if err := registry.WriteFolder(ctx, staged, r.Bundle, r.Chart); err != nil || isWhole(ctx, client, o.placeIn(staged)) {
			return err
		}
		earlier = staged
	}
	signed := isSigned(ctx, client, o.placeIn(earlier))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case o.options.Force:
	case foreign != "":
		return problem.BadInputf("it holds %s, which would be lost; give the release a new version, or pass another --out, "+
			"or --force to replace it", foreign)
	case signed && len(o.options.Signer.Keys) == 0:
		return problem.BadInputf("it holds a signed build, and this one is not signed; pass --key, or another --out, or --force to replace it")
	case same:
		o.warn(o.dir, "what was attached to it is damaged, so it is written anew", "sign it again with each key that is in use")
	}
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	return registry.WriteFolder(ctx, staged, r.Bundle, r.Chart)
}

// readIndex reports whether the earlier output has this build's digest, and names anything in it that a mirror added.
func (o *output) readIndex() (same bool, foreign string) {
	content, _ := textfile.ReadBytes(filepath.Join(o.dir, indexFile)) // an index that cannot be read names nothing to keep
	index, err := v1.ParseIndexManifest(bytes.NewReader(content))
	if err != nil {
		return false, ""
	}
	r := o.release
	for _, entry := range index.Manifests {
		name := entry.Annotations["org.opencontainers.image.ref.name"]
		repository, tag, _ := strings.Cut(name, ":")
		isAttachment := strings.HasPrefix(tag, "sha256-") || strings.HasPrefix(tag, "keep-")
		switch {
		case repository == r.Metadata.Repository() && tag == r.Metadata.Version:
			same = entry.Digest == r.Bundle.Digest()
		case isAttachment || (repository == r.Metadata.Name && tag == r.Metadata.Version):
		case foreign == "":
			foreign = name + "@" + entry.Digest.String()
		}
	}
	return same, foreign
}

// copyLayout copies a layout's index and those of its blobs that are there.
func copyLayout(to, from string) error {
	if err := os.MkdirAll(filepath.Join(to, "blobs", "sha256"), 0o755); err != nil {
		return err
	}
	err := os.CopyFS(filepath.Join(to, "blobs"), os.DirFS(filepath.Join(from, "blobs")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	index, err := textfile.ReadBytes(filepath.Join(from, indexFile))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(to, indexFile), index, 0o644)
}

// isWhole reads the bundle, the chart and all that is attached to them. A draft has nothing attached.
func isWhole(ctx context.Context, client *registry.Client, place string) bool {
	release, err := client.Open(ctx, place)
	if err != nil {
		return false
	}
	defer release.Close()
	if release.Unpinned {
		return true
	}
	_, err = release.Verify(ctx, false)
	return err == nil
}

// isSigned reports whether a release has an undamaged signature, by anyone.
func isSigned(ctx context.Context, client *registry.Client, place string) (signed bool) {
	// The rest of the release may be damaged, which is no matter here.
	release, err := client.Open(ctx, place, func(ctx context.Context, bundle *registry.Subject) error {
		_, err := signature.Verify(ctx, bundle, []signature.Verifier{anyone{}})
		signed = err == nil
		return err
	})
	if err == nil {
		release.Close()
	}
	return signed
}

// anyone is a signature.Verifier who made every signature.
type anyone struct{}

func (anyone) String() string { return "anyone" }

func (anyone) Verify(context.Context, signature.Signature, v1.Hash) error { return nil }
