package signing

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	cosignbundle "github.com/sigstore/cosign/v2/pkg/cosign/bundle"
	"github.com/sigstore/sigstore/pkg/signature/payload"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/registry/internal/cosignspec"
)

func (k *PrivateKey) attachSignature(ctx context.Context, t target) error {
	content, err := json.Marshal(payload.SimpleContainerImage{Critical: payload.Critical{
		Identity: payload.Identity{DockerReference: t.name},
		Image:    payload.Image{DockerManifestDigest: t.Digest.String()},
		Type:     payload.CosignSignatureType,
	}})
	if err != nil {
		return err
	}
	raw, err := k.sign(content)
	if err != nil {
		return err
	}
	return t.attachLegacy(ctx, "sig", cosignspec.PayloadType, content, map[string]string{
		cosignspec.SignatureAnnotation: base64.StdEncoding.EncodeToString(raw),
	})
}

func (k *PrivateKey) attachAttestation(ctx context.Context, t target, statement cosignspec.Statement) error {
	_, envelope, err := k.signEnvelope(statement)
	if err != nil {
		return err
	}
	// cosign wants the signature's annotation, though the signature is in the envelope.
	return t.attachLegacy(ctx, "att", cosignspec.EnvelopeType, envelope, map[string]string{
		cosignspec.SignatureAnnotation: "", cosignspec.PredicateAnnotation: statement.PredicateType,
	})
}

func (t target) attachLegacy(
	ctx context.Context, suffix string, mediaType types.MediaType, content []byte, annotations map[string]string,
) error {
	layer := artifact.Describe(mediaType, content)
	layer.Annotations = annotations
	config, err := json.Marshal(v1.ConfigFile{RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{layer.Digest}}})
	if err != nil {
		return err
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: artifact.Describe(types.OCIConfigJSON, config), Layers: []v1.Descriptor{layer},
	})
	if err != nil {
		return err
	}
	return t.Attach(ctx, suffix, manifest, config, content)
}

func (k *PrivateKey) attachBundle(ctx context.Context, t target, statement cosignspec.Statement) error {
	text, envelope, err := k.signEnvelope(statement)
	if err != nil {
		return err
	}
	public, err := k.signer.PublicKey()
	if err != nil {
		return err
	}
	spaced, err := cosignbundle.MakeNewBundle(public, nil, text, envelope, nil, nil)
	if err != nil {
		return err
	}
	// protojson varies its white space from one program to the next.
	var content bytes.Buffer
	if err := json.Compact(&content, spaced); err != nil {
		return err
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
	if err != nil {
		return err
	}
	return t.Attach(ctx, "", manifest, config, content.Bytes())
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
