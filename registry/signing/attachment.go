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

// An attachment is a signature or an attestation as a registry holds it.
type attachment struct {
	// suffix is the suffix of cosign's tag, such as "sig". It is empty for a referrer.
	suffix   string
	manifest []byte
	blobs    [][]byte
}

func (k *PrivateKey) legacySignature(t target) (attachment, error) {
	content, err := json.Marshal(payload.SimpleContainerImage{Critical: payload.Critical{
		Identity: payload.Identity{DockerReference: t.name},
		Image:    payload.Image{DockerManifestDigest: t.Digest.String()},
		Type:     payload.CosignSignatureType,
	}})
	if err != nil {
		return attachment{}, err
	}
	raw, err := k.sign(content)
	if err != nil {
		return attachment{}, err
	}
	return underTag("sig", cosignspec.PayloadType, content, map[string]string{
		cosignspec.SignatureAnnotation: base64.StdEncoding.EncodeToString(raw),
	})
}

func (k *PrivateKey) legacyAttestation(statement cosignspec.Statement) (attachment, error) {
	_, envelope, err := k.signEnvelope(statement)
	if err != nil {
		return attachment{}, err
	}
	// cosign wants the signature's annotation, though the signature is in the envelope.
	return underTag("att", cosignspec.EnvelopeType, envelope, map[string]string{
		cosignspec.SignatureAnnotation: "", cosignspec.PredicateAnnotation: statement.PredicateType,
	})
}

func underTag(suffix string, mediaType types.MediaType, content []byte, annotations map[string]string) (attachment, error) {
	layer := artifact.Describe(mediaType, content)
	layer.Annotations = annotations
	config, err := json.Marshal(v1.ConfigFile{RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{layer.Digest}}})
	if err != nil {
		return attachment{}, err
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: artifact.Describe(types.OCIConfigJSON, config), Layers: []v1.Descriptor{layer},
	})
	return attachment{suffix, manifest, [][]byte{config, content}}, err
}

func (k *PrivateKey) sigstoreBundle(t target, statement cosignspec.Statement) (attachment, error) {
	text, envelope, err := k.signEnvelope(statement)
	if err != nil {
		return attachment{}, err
	}
	public, err := k.signer.PublicKey()
	if err != nil {
		return attachment{}, err
	}
	spaced, err := cosignbundle.MakeNewBundle(public, nil, text, envelope, nil, nil)
	if err != nil {
		return attachment{}, err
	}
	// protojson varies its white space from one program to the next.
	var content bytes.Buffer
	if err := json.Compact(&content, spaced); err != nil {
		return attachment{}, err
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
	return attachment{"", manifest, [][]byte{config, content.Bytes()}}, err
}

// signEnvelope returns a statement's text, and the signed envelope around it.
func (k *PrivateKey) signEnvelope(statement cosignspec.Statement) (text, signed []byte, err error) {
	text, err = json.Marshal(statement)
	if err != nil {
		return nil, nil, err
	}
	envelope := cosignspec.Envelope{PayloadType: cosignspec.StatementType, Payload: text}
	raw, err := k.sign(envelope.Message())
	if err != nil {
		return nil, nil, err
	}
	envelope.Signatures = []cosignspec.EnvelopeSignature{{Sig: raw}}
	signed, err = json.Marshal(envelope)
	return text, signed, err
}
