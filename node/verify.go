package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
)

const proofFormat = 1

// A storedProof is a signature that is kept with a generation.
type storedProof struct {
	Format    int                 `json:"format"`
	Signature signature.Signature `json:"signature"`
}

// checkTrust returns an error unless the options either give keys or turn verification off.
func checkTrust(options ApplyOptions) error {
	skip := problem.Hint{To: "trust the bundle by its digest alone", Use: "NoVerify"}
	switch {
	case options.NoVerify && len(options.Keys) > 0:
		return problem.WithHints(problem.BadInputf("a key is given and verification is turned off; choose one of them"),
			problem.Hint{To: "check the signature", Use: "KeyFiles", Value: "FILE"}, skip)
	case !options.NoVerify && len(options.Keys) == 0:
		return problem.WithHints(problem.BadInputf("no key is trusted to sign releases; put a public key into /etc/waybill/keys"),
			problem.Hint{To: "trust a key from elsewhere", Use: "KeyFiles", Value: "cosign.pub"}, skip)
	}
	return nil
}

// verify checks the signature of the bundle with that digest, before any of the bundle's content is used.
//
// The proof that it returns is stored with the generation, and is passed back as kept when the same digest is applied again. No request is
// needed then, unless the key that signed it is no longer trusted.
func (r *run) verify(ctx context.Context, from source, digest v1.Hash, keys []signature.Verifier, kept []byte) ([]byte, error) {
	if len(keys) == 0 {
		r.warn(problem.Warnf("", "the signature of %s is not checked, because verification is turned off", digest))
		return kept, nil
	}
	var stored storedProof
	if json.Unmarshal(kept, &stored) == nil && stored.Format == proofFormat {
		if _, err := signature.Check(ctx, stored.Signature, digest, keys); err == nil {
			return kept, nil
		}
	}
	proof, err := from.Signature(ctx)
	if err != nil {
		return nil, err
	}
	r.log.Info(fmt.Sprintf("%s is signed by %s", digest, proof.Verifier))
	return json.Marshal(storedProof{proofFormat, proof.Signature})
}

func (l *location) Signature(ctx context.Context) (*signature.Proof, error) {
	_, err := l.Bundle(ctx)
	return l.proof, err
}

// open checks the signature against the digest, and only then reads the content.
func (l *location) open(ctx context.Context) (*registry.Release, error) {
	if len(l.keys) == 0 {
		return l.client.Open(ctx, l.name)
	}
	release, err := l.client.Open(ctx, l.name, func(ctx context.Context, bundle *registry.Subject) (err error) {
		l.proof, err = signature.Verify(ctx, bundle, l.keys)
		return err
	})
	if err != nil {
		return nil, err
	}
	// A host does not need the chart, and may not be allowed to read it. But a chart that was tampered with is a reason to refuse the whole
	// release.
	if err := release.CheckChart(ctx); errors.Is(err, problem.ErrRefused) && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, release.Close())
	}
	return release, nil
}
