// Package signature finds cosign's signatures on a manifest, in both of its
// formats, and checks them against public keys. It contacts no transparency log and no certificate authority,
// and does not import cosign, which keeps the node agent small.
package signature

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/waybill-dev/waybill/registry/internal/cosignspec"
)

// A Format is one of the two ways in which cosign stores a signature.
type Format string

const (
	// Legacy is a layer under the tag sha256-HEX.sig, or .att for an attestation.
	Legacy Format = "legacy"
	// SigstoreBundle is a referrer that holds a Sigstore bundle.
	SigstoreBundle Format = "sigstore-bundle"
)

const (
	maxSignatures = 1000
	maxSize       = 4 << 20
)

// A Signature is one signature or attestation as it is stored. It is untrusted until a Verifier has checked it.
type Signature struct {
	MediaType   string            `json:"mediaType"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Content     []byte            `json:"content"`
}

// Format returns the format in which the signature is stored.
func (s Signature) Format() Format {
	if strings.HasPrefix(s.MediaType, cosignspec.BundleTypePrefix) {
		return SigstoreBundle
	}
	return Legacy
}

// A claim is a parsed signature: the signed message, and what that message says.
type claim struct {
	message    []byte
	signatures [][]byte

	predicateType string
	predicate     json.RawMessage
	digests       []string
}

func (s Signature) claim() (claim, error) {
	switch {
	case s.MediaType == cosignspec.PayloadType:
		return payloadClaim(s.Content, s.Annotations[cosignspec.SignatureAnnotation])
	case s.MediaType == cosignspec.EnvelopeType:
		return envelopeClaim(s.Content)
	case s.Format() == SigstoreBundle:
		var bundle struct {
			Envelope json.RawMessage `json:"dsseEnvelope"`
		}
		if err := json.Unmarshal(s.Content, &bundle); err != nil || bundle.Envelope == nil {
			return claim{}, errors.New("it is not a Sigstore bundle with a DSSE envelope")
		}
		return envelopeClaim(bundle.Envelope)
	}
	return claim{}, fmt.Errorf("it has the unknown type %q", s.MediaType)
}

func payloadClaim(content []byte, encoded string) (claim, error) {
	var payload cosignspec.Payload
	if err := json.Unmarshal(content, &payload); err != nil {
		return claim{}, fmt.Errorf("parsing its payload: %w", err)
	}
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return claim{}, fmt.Errorf("decoding it: %w", err)
	}
	return claim{
		message: content, signatures: [][]byte{raw},
		predicateType: cosignspec.SignPredicate, digests: []string{payload.Critical.Image.Digest},
	}, nil
}

func envelopeClaim(content []byte) (claim, error) {
	const maxPerEnvelope = 16
	var (
		envelope  cosignspec.Envelope
		statement cosignspec.Statement
	)
	if err := json.Unmarshal(content, &envelope); err != nil {
		return claim{}, fmt.Errorf("parsing its envelope: %w", err)
	}
	if len(envelope.Signatures) > maxPerEnvelope {
		return claim{}, fmt.Errorf("its envelope has %d signatures; the limit is %d", len(envelope.Signatures), maxPerEnvelope)
	}
	if envelope.PayloadType != cosignspec.StatementType || json.Unmarshal(envelope.Payload, &statement) != nil {
		return claim{}, errors.New("its envelope holds no in-toto statement")
	}
	c := claim{message: envelope.Message(), predicateType: statement.PredicateType, predicate: statement.Predicate}
	for _, signature := range envelope.Signatures {
		c.signatures = append(c.signatures, signature.Sig)
	}
	for _, subject := range statement.Subject {
		c.digests = append(c.digests, "sha256:"+subject.Digest["sha256"])
	}
	return c, nil
}
