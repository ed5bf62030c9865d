package signature

import (
	"context"
	"maps"
	"slices"

	"github.com/waybill-dev/waybill/registry"
)

// Upstream checks the signatures of upstream images against keys in files. It is a builder.ImageVerifier.
type Upstream struct{ Client *registry.Client }

// Fingerprints returns one for each public key in the files.
func (Upstream) Fingerprints(keyFiles map[string][]byte) ([]string, error) {
	keys, err := parseKeyFiles(keyFiles)
	fingerprints := make([]string, len(keys))
	for i, key := range keys {
		fingerprints[i] = key.(*Key).Fingerprint
	}
	return fingerprints, err
}

// VerifyImage returns the fingerprint of a key, from any of the files, that signed an image.
func (u Upstream) VerifyImage(ctx context.Context, reference string, keyFiles map[string][]byte) (string, error) {
	keys, err := parseKeyFiles(keyFiles)
	if err != nil {
		return "", err
	}
	subject, err := u.Client.ImageSubject(ctx, reference)
	if err != nil {
		return "", err
	}
	proof, err := Verify(ctx, subject, keys)
	if err != nil {
		return "", err
	}
	return proof.Verifier.(*Key).Fingerprint, nil
}

func parseKeyFiles(keyFiles map[string][]byte) ([]Verifier, error) {
	var all []Verifier
	for _, name := range slices.Sorted(maps.Keys(keyFiles)) {
		keys, err := ParseKeys(name, keyFiles[name])
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			all = append(all, key)
		}
	}
	return all, nil
}
