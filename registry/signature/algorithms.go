package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"math/big"
)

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
