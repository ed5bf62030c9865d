// Package signing makes keys, signatures and provenance as cosign does, and checks
// keyless signatures. It is the one package that imports cosign, and it sends nothing to a transparency log.
package signing

import (
	"bytes"
	"crypto"
	"encoding/pem"
	"strings"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

// GenerateKey returns the text of a new cosign.key, encrypted with the password, and of its cosign.pub.
func GenerateKey(password []byte) (private, public []byte, err error) {
	pair, err := cosign.GenerateKeyPair(func(bool) ([]byte, error) { return password, nil })
	if err != nil {
		return nil, nil, err
	}
	return pair.PrivateBytes, pair.PublicBytes, nil
}

// A PrivateKey signs releases.
type PrivateKey struct {
	// Public is the public key that verifies its signatures.
	Public *signature.Key

	signer sigstore.Signer
}

// ParsePrivateKey decrypts PEM text, such as a cosign.key. Messages refer to the text as name.
// It asks for the password only once the text is known to be such a key.
func ParsePrivateKey(name string, text []byte, password func() ([]byte, error)) (*PrivateKey, error) {
	switch block, _ := pem.Decode(text); {
	case block == nil:
		return nil, problem.WithHints(problem.BadInputf("%s holds no key, or one that is cut short; want a file such as cosign.key", name),
			problem.Hint{To: "make one", Use: "Keygen"})
	case !strings.Contains(block.Type, "PRIVATE"):
		return nil, problem.BadInputf("%s is not a private key; signing takes cosign.key, and verifying cosign.pub", name)
	case block.Type != cosign.SigstorePrivateKeyPemType && block.Type != cosign.CosignPrivateKeyPemType:
		return nil, problem.BadInputf("%s is not in cosign's format; convert it with `cosign import-key-pair --key %[1]s`", name)
	}
	secret, err := password()
	if err != nil {
		return nil, err
	}
	// With no options, an Ed25519 key signs without prehashing, which is what Flux verifies.
	signer, err := cosign.LoadPrivateKey(text, secret, &[]sigstore.LoadOption{})
	if err != nil {
		return nil, problem.BadInputf("%s: the password is wrong, or the key is damaged; set COSIGN_PASSWORD to the key's password", name)
	}
	public, err := signer.PublicKey()
	if err != nil {
		return nil, err
	}
	encoded, err := cryptoutils.MarshalPublicKeyToPEM(public)
	if err != nil {
		return nil, err
	}
	keys, err := signature.ParseKeys(name, encoded)
	if err != nil {
		return nil, err
	}
	return &PrivateKey{Public: keys[0], signer: signer}, nil
}

// sign hashes with SHA-256 whatever the size of the key, since Flux and `cosign verify` assume it.
func (k *PrivateKey) sign(message []byte) ([]byte, error) {
	return k.signer.SignMessage(bytes.NewReader(message), options.WithCryptoSignerOpts(crypto.SHA256))
}
