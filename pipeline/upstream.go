package pipeline

import (
	"context"
	"maps"
	"slices"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
)

// An upstreamVerifier checks the signatures of upstream images against keys in files. It is a builder.ImageVerifier.
type upstreamVerifier struct{ client *registry.Client }

// Fingerprints returns the fingerprint of each public key in the files.
func (upstreamVerifier) Fingerprints(keyFiles map[string][]byte) ([]string, error) {
	keys, err := parseKeyFiles(keyFiles)
	fingerprints := make([]string, len(keys))
	for i, key := range keys {
		fingerprints[i] = key.(*signature.Key).Fingerprint
	}
	return fingerprints, err
}

// VerifyImage returns the fingerprint of a key, from any of the files, that signed an image.
func (u upstreamVerifier) VerifyImage(ctx context.Context, reference string, keyFiles map[string][]byte) (string, error) {
	keys, err := parseKeyFiles(keyFiles)
	if err != nil {
		return "", err
	}
	subject, err := u.client.ImageSubject(ctx, reference)
	if err != nil {
		return "", err
	}
	proof, err := signature.Verify(ctx, subject, keys)
	if err != nil {
		return "", err
	}
	return proof.Verifier.(*signature.Key).Fingerprint, nil
}

func parseKeyFiles(keyFiles map[string][]byte) ([]signature.Verifier, error) {
	var all []signature.Verifier
	for _, name := range slices.Sorted(maps.Keys(keyFiles)) {
		keys, err := signature.ParseKeys(name, keyFiles[name])
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			all = append(all, key)
		}
	}
	return all, nil
}
