package bundle_test

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/bundle"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

// format1 is never rewritten: bundles like it are in users' registries.
func format1() bundle.Artifact {
	return bundle.Artifact{
		Manifest: must(os.ReadFile("testdata/format1/manifest.json")),
		Layer:    must(os.ReadFile("testdata/format1/layer.tar.gz")),
	}
}

func TestReadsFormat1(t *testing.T) {
	b := must(read(format1()))
	metadata, files := sample()
	if diff := cmp.Diff(metadata, b.Metadata); diff != "" {
		t.Error(diff)
	}
	for name, want := range files {
		if got := b.File(name); !bytes.Equal(got, want) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

// A failure here means that every release gets a new digest from the same input.
func TestPackKeepsItsDigest(t *testing.T) {
	got, want := must(read(must(bundle.Pack(sample())))), must(read(format1()))
	if got.Digest != want.Digest {
		t.Errorf("got %s, want %s\n%s", got.Digest, want.Digest, cmp.Diff(maps.Collect(want.Files()), maps.Collect(got.Files())))
	}
}

func TestPackThenRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		metadata, files := sample()
		names := rapid.StringMatching(`([a-zé ]{1,70}/){0,4}[a-zé ]{1,70}\.txt`)
		maps.Copy(files, rapid.MapOf(names, rapid.SliceOf(rapid.Byte())).Draw(t, "files"))
		packed := must(bundle.Pack(metadata, files))
		b := must(read(packed))
		for name, want := range files {
			if !bytes.Equal(b.File(name), want) {
				t.Fatalf("%q differs", name)
			}
		}
		again := must(bundle.Pack(b.Metadata, maps.Collect(b.Files())))
		if again.Digest() != packed.Digest() || b.Digest != packed.Digest() {
			t.Fatalf("packed as %s, read as %s, packed again as %s", packed.Digest(), b.Digest, again.Digest())
		}
	})
}

func TestPackRefusesWhatExpandsTooFar(t *testing.T) {
	metadata, files := sample()
	files["zeros"] = make([]byte, 17<<20)
	if _, err := bundle.Pack(metadata, files); err == nil {
		t.Fatal("it packed what Read refuses")
	}
}
