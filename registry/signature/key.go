package signature

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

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

func newKey(name string, public crypto.PublicKey) (*Key, error) {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return nil, err
	}
	verify, err := verifierFor(public)
	if err != nil {
		return nil, err
	}
	key := &Key{name: name, Fingerprint: fmt.Sprintf("sha256:%x", sha256.Sum256(der)), verify: verify}
	key.PEM = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	return key, nil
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
		key, err := newKey(name, public)
		if err != nil {
			return nil, problem.BadInputf("%s: %w", name, err)
		}
		keys = append(keys, key)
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
