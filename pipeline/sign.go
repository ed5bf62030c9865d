package pipeline

import (
	"context"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

// SignOptions says how a release is signed.
type SignOptions struct {
	// Keys holds private keys in cosign's format, each as the path of a file or as env://VARIABLE.
	Keys []string
	// Password returns the password of one of the Keys. If it is nil, the password is empty.
	Password func(key string) ([]byte, error)
	// Format defaults to signature.Legacy, which every verifier reads.
	Format signature.Format
	// Source is the source code that the provenance names. Build completes it from Git or the CI system.
	Source signing.Source
	// Version is the version of Waybill that the provenance names.
	Version string
}

// A KeyReport says what Sign did with one key.
type KeyReport struct {
	// Key describes the public key for a person.
	Key         string `json:"-"`
	Fingerprint string `json:"fingerprint"`
	*signing.Report
}

// Sign adds each key's signature and provenance to the bundle and the chart at a location. The release's digest does not change.
// The provenance names only the given Source, since the current checkout need not be the one that built the release.
func (c Client) Sign(ctx context.Context, location string, options SignOptions) (*bundle.Release, []KeyReport, error) {
	if len(options.Keys) == 0 {
		return nil, nil, problem.WithHints(problem.BadInputf("signing needs a private key"),
			problem.Hint{To: "name one", Use: "Keys", Value: "cosign.key"}, problem.Hint{To: "make one", Use: "Keygen"})
	}
	// The release is opened first, so that nobody types a password for a location that is wrong.
	release, o, err := c.open(ctx, location)
	if err != nil {
		return nil, nil, err
	}
	defer o.close()
	s, err := options.load(c.Observe)
	if err != nil {
		return nil, nil, err
	}
	reports, err := s.sign(ctx, release, nil)
	return new(identify(release.Bundle)), reports, err
}

// A signer is SignOptions with its keys decrypted.
type signer struct {
	SignOptions
	keys    []*signing.PrivateKey
	observe event.Observer
}

func (o SignOptions) load(observe event.Observer) (signer, error) {
	s := signer{SignOptions: o, observe: observe}
	if o.Source.URI != "" && publicURI(o.Source.URI) == "" {
		// The text is not quoted, since it may hold a password.
		return s, problem.WithHints(problem.BadInputf("the source's URI is not a URL"),
			problem.Hint{To: "name the source", Use: "Source.URI", Value: "https://git.example.com/team/platform"})
	}
	for _, reference := range o.Keys {
		text, err := textfile.ReadKey(reference)
		if err != nil {
			return s, err
		}
		key, err := signing.ParsePrivateKey(reference, text, func() ([]byte, error) {
			if o.Password == nil {
				return nil, nil
			}
			return o.Password(reference)
		})
		if err != nil {
			return s, err
		}
		s.keys = append(s.keys, key)
	}
	return s, nil
}

// sign signs a release with each key. files holds the digests of the build's inputs, by name.
func (s signer) sign(ctx context.Context, release *registry.Release, files map[string]v1.Hash) ([]KeyReport, error) {
	s.Source.URI = publicURI(s.Source.URI)
	build := signing.Build{Version: s.Version, Time: time.Now(), Source: s.Source, Files: files}
	var (
		reports     []KeyReport
		hidesOthers bool
	)
	for _, key := range s.keys {
		report, err := key.Sign(ctx, release, s.Format, build)
		if err != nil {
			return nil, err
		}
		reports = append(reports, KeyReport{key.Public.String(), key.Public.Fingerprint, report})
		hidesOthers = hidesOthers || report.HidesOthers
	}
	if hidesOthers {
		const message = "%s %s now has a Sigstore bundle, so Flux and cosign no longer see the other keys' signatures"
		s.observe.Send(problem.Warnf("", message, release.Bundle.Name, release.Bundle.Version).
			WithFix("sign it again with each key that is still in use"))
	}
	return reports, nil
}
