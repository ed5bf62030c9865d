package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"fmt"
	"testing"

	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// candidateSignatures returns signatures of message in each way that the key can sign, and damaged copies of them.
func candidateSignatures(key crypto.Signer, message []byte) [][]byte {
	all := [][]byte{nil, make([]byte, 64)}
	for _, option := range []sigstore.LoadOption{
		options.WithHash(crypto.SHA256), options.WithHash(crypto.SHA384), options.WithHash(crypto.SHA512),
		options.WithED25519ph(), options.WithRSAPSS(&rsa.PSSOptions{Hash: crypto.SHA256}),
	} {
		signed := orPanic(orPanic(sigstore.LoadSignerWithOpts(key, option)).SignMessage(bytes.NewReader(message)))
		flipped := bytes.Clone(signed)
		flipped[len(flipped)/2] ^= 1
		all = append(all, signed, flipped, signed[:len(signed)-1])
	}
	if key, ok := key.(*ecdsa.PrivateKey); ok {
		sum, size := sha256.Sum256(message), (key.Params().BitSize+7)/8
		r, s, _ := ecdsa.Sign(rand.Reader, key, sum[:])
		all = append(all, append(r.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...))
	}
	return all
}

func TestKeysAcceptExactlyWhatSigstoreAccepts(t *testing.T) {
	keys := []crypto.Signer{orPanic(rsa.GenerateKey(rand.Reader, 2048)), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P256(), elliptic.P384(), elliptic.P521()} {
		keys = append(keys, orPanic(ecdsa.GenerateKey(curve, rand.Reader)))
	}
	message := []byte("message")
	var signatures [][]byte
	for _, key := range keys {
		signatures = append(signatures, candidateSignatures(key, message)...)
	}
	for i, key := range keys {
		t.Run(fmt.Sprintf("%d %T", i, key), func(t *testing.T) {
			plain := orPanic(sigstore.LoadVerifier(key.Public(), crypto.SHA256))
			suited := orPanic(sigstore.LoadDefaultVerifier(key.Public(), options.WithED25519ph()))
			verify, accepted := orPanic(verifierFor(key.Public())), false
			for j, signature := range signatures {
				want := plain.VerifySignature(bytes.NewReader(signature), bytes.NewReader(message)) == nil ||
					suited.VerifySignature(bytes.NewReader(signature), bytes.NewReader(message)) == nil
				if verify(message, signature) != want {
					t.Errorf("signature %d: want %t", j, want)
				}
				if want && verify([]byte("another message"), signature) {
					t.Errorf("signature %d passes for another message", j)
				}
				accepted = accepted || want
			}
			if !accepted {
				t.Error("no signature is accepted")
			}
		})
	}
}
