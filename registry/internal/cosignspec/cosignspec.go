// Package cosignspec holds the names and shapes of what cosign stores, for the code that writes it and the code that reads it.
package cosignspec

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrOtherSigner says that a signature is well formed, and was made by someone else.
var ErrOtherSigner = errors.New("made by another signer")

// Media types.
const (
	PayloadType      = "application/vnd.dev.cosign.simplesigning.v1+json"
	EnvelopeType     = "application/vnd.dsse.envelope.v1+json"
	StatementType    = "application/vnd.in-toto+json"
	BundleTypePrefix = "application/vnd.dev.sigstore.bundle"
	BundleType       = BundleTypePrefix + ".v0.3+json"
)

// Annotations of a legacy layer, and of a Sigstore bundle's manifest.
const (
	SignatureAnnotation       = "dev.cosignproject.cosign/signature"
	PredicateAnnotation       = "predicateType"
	BundleContentAnnotation   = "dev.sigstore.bundle.content"
	BundlePredicateAnnotation = "dev.sigstore.bundle.predicateType"
)

// Predicate types. A statement of the first kind is a plain signature.
const (
	SignPredicate       = "https://sigstore.dev/cosign/sign/v1"
	ProvenancePredicate = "https://slsa.dev/provenance/v1"
)

// A Payload is the part of a legacy signature's payload that counts. The repository
// that it also names does not, since a mirror changes that.
type Payload struct {
	Critical struct {
		Image struct {
			Digest string `json:"docker-manifest-digest"`
		} `json:"image"`
	} `json:"critical"`
}

// An Envelope is a DSSE envelope.
type Envelope struct {
	PayloadType string              `json:"payloadType"`
	Payload     []byte              `json:"payload"`
	Signatures  []EnvelopeSignature `json:"signatures"`
}

// An EnvelopeSignature is one signature of an envelope's Message.
type EnvelopeSignature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

// Message returns the bytes that are signed, which DSSE calls the pre-authentication encoding.
func (e Envelope) Message() []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
}

// StatementVersion is the Type of a Statement.
const StatementVersion = "https://in-toto.io/Statement/v1"

// A Statement is an in-toto statement.
type Statement struct {
	Type          string          `json:"_type"`
	Subject       []Resource      `json:"subject"`
	PredicateType string          `json:"predicateType"`
	Predicate     json.RawMessage `json:"predicate"`
}

// A Resource is an in-toto resource descriptor.
type Resource struct {
	Name   string            `json:"name,omitempty"`
	URI    string            `json:"uri,omitempty"`
	Digest map[string]string `json:"digest"`
}
