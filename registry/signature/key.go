package signature

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/cosignspec"
)

// A Key is a public key: ECDSA, RSA or Ed25519.
type Key struct {
	// Fingerprint is the SHA-256 digest of its DER form, as sha256:HEX.
	Fingerprint string
	// PEM is the key as text, as in cosign.pub.
	PEM string

	// name says where the key came from, for messages.
	name   string
	verify verifyFunc
}

// ParseKeys returns the keys in PEM text, such as a cosign.pub. Messages refer to the text as name.
func ParseKeys(name string, text []byte) ([]*Key, error) {
	var keys []*Key
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE") {
			return nil, problem.BadInputf("%s holds a private key; give the public one, such as cosign.pub", name)
		}
		if block.Type != "PUBLIC KEY" {
			return nil, problem.BadInputf("%s holds a %.40q, not a PUBLIC KEY; `openssl x509 -pubkey` takes the key out of a certificate",
				name, block.Type)
		}
		public, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, problem.BadInputf("%s: key %d is damaged; copy the file again", name, len(keys)+1)
		}
		der, marshalErr := x509.MarshalPKIXPublicKey(public)
		verify, err := verifierFor(public)
		if err := cmp.Or(marshalErr, err); err != nil {
			return nil, problem.BadInputf("%s: %w", name, err)
		}
		encoded := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
		keys = append(keys, &Key{Fingerprint: artifact.Digest(der).String(), PEM: string(encoded), name: name, verify: verify})
	}
	// The decoder skips a block that it cannot read.
	if begun := bytes.Count(text, []byte("-----BEGIN")); begun > len(keys) {
		return nil, problem.BadInputf("%s holds a key that is cut short or damaged; copy the file again", name)
	}
	if len(keys) == 0 {
		return nil, problem.BadInputf("%s holds no public key; want a file such as cosign.pub, "+
			"which starts with -----BEGIN PUBLIC KEY-----", name)
	}
	return keys, nil
}

// Verify implements Verifier.
func (k *Key) Verify(_ context.Context, signature Signature, _ v1.Hash) error {
	c, err := signature.claim()
	if err != nil {
		return err
	}
	for _, raw := range c.signatures {
		if k.verify(c.message, raw) {
			return nil
		}
	}
	return cosignspec.ErrOtherSigner
}

// String returns the key's name and the start of its fingerprint.
func (k *Key) String() string { return fmt.Sprintf("%s (%.19s)", k.name, k.Fingerprint) }

// LoadKeys reads the keys in files, or in variables that are named as env://VARIABLE.
func LoadKeys(references ...string) ([]Verifier, error) {
	var verifiers []Verifier
	for _, reference := range references {
		text, err := textfile.ReadKey(reference)
		if err != nil {
			return nil, err
		}
		keys, err := ParseKeys(reference, text)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			verifiers = append(verifiers, key)
		}
	}
	return verifiers, nil
}

// A verifyFunc reports whether signature is one key's signature of message.
type verifyFunc func(message, signature []byte) bool

// verifierFor returns a function that accepts the algorithms that cosign uses with a key. Those are SHA-256 or plain Ed25519,
// and also the hash that suits a larger curve, or Ed25519ph.
// It calls the standard library directly, because sigstore's verifiers would link protobuf into the node agent.
func verifierFor(public crypto.PublicKey) (verifyFunc, error) {
	switch key := public.(type) {
	case *ecdsa.PublicKey:
		return func(message, signature []byte) bool {
			sum256, sum384, sum512 := sha256.Sum256(message), sha512.Sum384(message), sha512.Sum512(message)
			return verifyECDSA(key, sum256[:], signature) ||
				(key.Curve == elliptic.P384() && verifyECDSA(key, sum384[:], signature)) ||
				(key.Curve == elliptic.P521() && verifyECDSA(key, sum512[:], signature))
		}, nil
	case *rsa.PublicKey:
		return func(message, signature []byte) bool {
			sum := sha256.Sum256(message)
			return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], signature) == nil
		}, nil
	case ed25519.PublicKey:
		return func(message, signature []byte) bool {
			sum := sha512.Sum512(message)
			return ed25519.Verify(key, message, signature) ||
				ed25519.VerifyWithOptions(key, sum[:], signature, &ed25519.Options{Hash: crypto.SHA512}) == nil
		}, nil
	}
	return nil, errors.New("unsupported public key type")
}

// verifyECDSA accepts a signature in ASN.1, or as r followed by s (IEEE P1363), which some key services return.
func verifyECDSA(key *ecdsa.PublicKey, digest, signature []byte) bool {
	if ecdsa.VerifyASN1(key, digest, signature) {
		return true
	}
	const longest = 132 // with P-521
	if len(signature)%2 != 0 || len(signature) > longest {
		return false
	}
	half := len(signature) / 2
	return ecdsa.Verify(key, digest, new(big.Int).SetBytes(signature[:half]), new(big.Int).SetBytes(signature[half:]))
}
