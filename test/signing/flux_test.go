package signing_test

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"encoding/hex"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/waybill-dev/waybill/test/internal/desk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func contentOf(layer v1.Layer) []byte {
	r := must(layer.Compressed())
	defer r.Close()
	return must(io.ReadAll(r))
}

// A flux takes the steps of source-controller's check by key, with the libraries under it and none of Waybill's code.
type flux struct {
	// readsBundles is true from source-controller 1.8 on. Where there is any bundle, it then reads nothing else.
	readsBundles bool
	key          signature.Verifier
}

func (f flux) accepts(subject name.Digest) bool {
	var bundles []*bundle.Bundle
	for _, referrer := range must(must(remote.Referrers(subject)).IndexManifest()).Manifests {
		layers := must(must(remote.Image(subject.Digest(referrer.Digest.String()))).Layers())
		b := &bundle.Bundle{}
		must(0, b.UnmarshalJSON(contentOf(layers[0])))
		bundles = append(bundles, b)
	}
	if f.readsBundles && len(bundles) > 0 {
		keys := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(f.key, time.Time{}, time.Time{}), nil
		})
		digest := must(hex.DecodeString(strings.TrimPrefix(subject.DigestStr(), "sha256:")))
		policy := verify.NewPolicy(verify.WithArtifactDigest("sha256", digest), verify.WithKey())
		return slices.ContainsFunc(bundles, func(b *bundle.Bundle) bool {
			_, err := must(verify.NewVerifier(keys, verify.WithNoObserverTimestamps())).Verify(b, policy)
			return err == nil
		})
	}
	signatures, err := remote.Image(subject.Tag(strings.Replace(subject.DigestStr(), ":", "-", 1) + ".sig"))
	return err == nil && slices.ContainsFunc(must(signatures.Manifest()).Layers, func(layer v1.Descriptor) bool {
		raw := must(base64.StdEncoding.DecodeString(layer.Annotations["dev.cosignproject.cosign/signature"]))
		return f.key.VerifySignature(bytes.NewReader(raw), bytes.NewReader(contentOf(must(signatures.LayerByDigest(layer.Digest))))) == nil
	})
}

func TestFluxWouldAcceptAMirroredRelease(t *testing.T) {
	for _, test := range []struct {
		name         string
		signs        []string
		older, newer bool
	}{
		{"the default", []string{"a.key"}, true, true},
		{"another key", []string{"b.key"}, false, false},
		{"only Sigstore bundles", []string{"a.key --new-bundle-format"}, false, true},
		{"after another key's bundle", []string{"b.key --new-bundle-format", "a.key"}, true, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := newDesk(t)
			d.Build("")
			for _, flags := range test.signs {
				d.OK("waybill sign $BUILT --key " + flags)
			}
			d.OK("waybill mirror $BUILT --no-images --to carried.tar")
			key := must(signature.LoadVerifierFromPEMFile(d.Path("a.pub"), crypto.SHA256))
			for _, hasReferrersAPI := range []bool{false, true} {
				prefix := d.Serve(desk.Registry(registry.WithReferrersSupport(hasReferrersAPI))) + "/far/away"
				d.OK("waybill mirror carried.tar --no-images --to oci://" + prefix)
				for _, tagged := range []string{bundleTag, chartTag} {
					tag := must(name.NewTag(prefix + "/" + tagged))
					image := must(remote.Image(tag))
					subject := tag.Digest(must(image.Digest()).String())
					older, newer := (flux{false, key}).accepts(subject), (flux{true, key}).accepts(subject)
					if older != test.older || newer != test.newer {
						t.Errorf("%s: accepted up to 1.7: %t, from 1.8: %t", tag, older, newer)
					}
				}
			}
		})
	}
}
