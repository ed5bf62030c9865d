package signing

import (
	"bytes"
	"encoding/base64"
	"encoding/json"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	cosignbundle "github.com/sigstore/cosign/v2/pkg/cosign/bundle"
	"github.com/sigstore/sigstore/pkg/signature/payload"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/registry/internal/cosignspec"
)

// A stored is a signature or an attestation as a registry holds it.
type stored struct {
	// suffix is that of cosign's tag, and empty for a referrer.
	suffix   string
	manifest []byte
	blobs    [][]byte
}

func (k *PrivateKey) legacySignature(t target) (stored, error) {
	content, err := json.Marshal(payload.SimpleContainerImage{Critical: payload.Critical{
		Identity: payload.Identity{DockerReference: t.name},
		Image:    payload.Image{DockerManifestDigest: t.Digest.String()},
		Type:     payload.CosignSignatureType,
	}})
	if err != nil {
		return stored{}, err
	}
	raw, err := k.sign(content)
	if err != nil {
		return stored{}, err
	}
	return underTag("sig", cosignspec.PayloadType, content, map[string]string{
		cosignspec.SignatureAnnotation: base64.StdEncoding.EncodeToString(raw),
	})
}

func (k *PrivateKey) legacyAttestation(statement cosignspec.Statement) (stored, error) {
	_, envelope, err := k.seal(statement)
	if err != nil {
		return stored{}, err
	}
	// cosign wants the signature's annotation, though the signature is in the envelope.
	return underTag("att", cosignspec.EnvelopeType, envelope, map[string]string{
		cosignspec.SignatureAnnotation: "", cosignspec.PredicateAnnotation: statement.PredicateType,
	})
}

func underTag(suffix string, mediaType types.MediaType, content []byte, annotations map[string]string) (stored, error) {
	layer := artifact.Describe(mediaType, content)
	layer.Annotations = annotations
	config, err := json.Marshal(v1.ConfigFile{RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{layer.Digest}}})
	if err != nil {
		return stored{}, err
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: artifact.Describe(types.OCIConfigJSON, config), Layers: []v1.Descriptor{layer},
	})
	return stored{suffix, manifest, [][]byte{config, content}}, err
}

func (k *PrivateKey) sigstoreBundle(t target, statement cosignspec.Statement) (stored, error) {
	text, envelope, err := k.seal(statement)
	if err != nil {
		return stored{}, err
	}
	public, err := k.signer.PublicKey()
	if err != nil {
		return stored{}, err
	}
	spaced, err := cosignbundle.MakeNewBundle(public, nil, text, envelope, nil, nil)
	if err != nil {
		return stored{}, err
	}
	// protojson varies its white space from one program to the next.
	var content bytes.Buffer
	if err := json.Compact(&content, spaced); err != nil {
		return stored{}, err
	}
	config := []byte("{}")
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: cosignspec.BundleType,
		Config:  artifact.Describe("application/vnd.oci.empty.v1+json", config),
		Layers:  []v1.Descriptor{artifact.Describe(cosignspec.BundleType, content.Bytes())},
		Subject: new(t.Descriptor()),
		Annotations: map[string]string{
			cosignspec.BundleContentAnnotation: "dsse-envelope", cosignspec.BundlePredicateAnnotation: statement.PredicateType,
		},
	})
	return stored{"", manifest, [][]byte{config, content.Bytes()}}, err
}

// seal returns a statement's text, and the signed envelope around it.
func (k *PrivateKey) seal(statement cosignspec.Statement) (text, sealed []byte, err error) {
	if text, err = json.Marshal(statement); err != nil {
		return nil, nil, err
	}
	envelope := cosignspec.Envelope{PayloadType: cosignspec.StatementType, Payload: text}
	raw, err := k.sign(envelope.Message())
	if err != nil {
		return nil, nil, err
	}
	envelope.Signatures = []cosignspec.EnvelopeSignature{{Sig: raw}}
	sealed, err = json.Marshal(envelope)
	return text, sealed, err
}
