package signature

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/internal/cosignspec"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A Signer is someone who is trusted: a Key, or a keyless identity.
type Signer interface {
	fmt.Stringer
	// Made returns nil if this signer made the signature. It need not compare the digest.
	// It returns ErrOtherSigner if there is no more to say than that it did not.
	Made(ctx context.Context, signature Signature, digest v1.Hash) error
}

// ErrOtherSigner says that a signature is someone else's.
var ErrOtherSigner = errors.New("made by another signer")

// A Proof is a signature that a trusted signer made of the digest in question.
type Proof struct {
	Signature Signature
	Signer    Signer
	// Predicate is what an attestation says.
	Predicate json.RawMessage
}

// Verify returns the first signature of the subject that any of the signers made.
func Verify(ctx context.Context, subject *registry.Subject, signers []Signer) (*Proof, error) {
	set, err := List(ctx, subject)
	if err != nil {
		return nil, err
	}
	return set.Verify(ctx, signers)
}

// Check is Verify for one signature that was kept from earlier.
func Check(ctx context.Context, signature Signature, digest v1.Hash, signers []Signer) (*Proof, error) {
	return check(ctx, signature, digest, cosignspec.SignPredicate, signers)
}

// ErrUntrusted matches the error of a set in which nothing passes.
var ErrUntrusted = errors.New("no trusted signature")

type untrustedError struct{ error }

func (e untrustedError) Is(target error) bool { return target == ErrUntrusted }
func (e untrustedError) Unwrap() error        { return e.error }

// Verify returns the first signature that any of the signers made. An attestation
// does not count as one: to say something about a release is not to approve it.
func (s *Set) Verify(ctx context.Context, signers []Signer) (*Proof, error) {
	return s.find(ctx, cosignspec.SignPredicate, signers)
}

// Provenance returns the first SLSA provenance that any of the signers attested.
func (s *Set) Provenance(ctx context.Context, signers []Signer) (*Proof, error) {
	return s.find(ctx, cosignspec.ProvenancePredicate, signers)
}

func (s *Set) find(ctx context.Context, predicateType string, signers []Signer) (*Proof, error) {
	entries := slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool {
		return e.predicateType != "" && e.predicateType != predicateType
	})
	if len(entries) > maxSignatures {
		return nil, problem.BadInputf("%s has %d signatures; the limit is %d", s.subject.Digest, len(entries), maxSignatures)
	}
	var reasons []error
	for _, e := range entries {
		if e.Size > maxSize {
			reasons = append(reasons, fmt.Errorf("it has %d bytes; the limit is %d MiB", e.Size, maxSize>>20))
			continue
		}
		content, err := s.subject.Blob(ctx, e.Descriptor)
		if err != nil && !oci.IsLost(err) {
			return nil, fmt.Errorf("reading a signature of %s: %w", s.subject.Digest, err)
		}
		if err == nil {
			var proof *Proof
			if proof, err = check(ctx, Signature{string(e.MediaType), e.Annotations, content}, s.subject.Digest, predicateType, signers); err == nil {
				return proof, nil
			}
		}
		reasons = append(reasons, err)
	}
	return nil, untrustedError{problem.Refusedf("%s@%s %s", s.subject.Repository(), s.subject.Digest, explain(reasons, signers))}
}

func check(ctx context.Context, signature Signature, digest v1.Hash, predicateType string, signers []Signer) (*Proof, error) {
	c, err := signature.claim()
	if err != nil {
		return nil, err
	}
	reason := ErrOtherSigner
	for _, signer := range signers {
		err := signer.Made(ctx, signature, digest)
		switch {
		case errors.Is(err, ErrOtherSigner):
		case err != nil:
			reason = err
		case !slices.Contains(c.digests, digest.String()):
			return nil, fmt.Errorf("%s made it for other content, %.80q", signer, strings.Join(c.digests, ", "))
		case c.predicateType != predicateType:
			return nil, fmt.Errorf("it is an attestation of the type %.80q", c.predicateType)
		default:
			return &Proof{signature, signer, c.predicate}, nil
		}
	}
	return nil, reason
}

func explain(reasons []error, signers []Signer) string {
	if len(reasons) == 0 {
		return "has no signature: it was never signed, was copied without its signatures, or was changed after signing"
	}
	var names, lines []string
	for _, signer := range signers {
		names = append(names, signer.String())
	}
	others := 0
	for _, reason := range reasons {
		const shown = 5
		if errors.Is(reason, ErrOtherSigner) {
			others++
		} else if len(lines) < shown {
			lines = append(lines, "one signature fails: "+reason.Error())
		}
	}
	if others == 1 {
		lines = append(lines, "one signature was made with another key, or was changed")
	} else if others > 1 {
		lines = append(lines, fmt.Sprintf("%d signatures were made with other keys, or were changed", others))
	}
	return fmt.Sprintf("is not signed by %s:\n  %s", strings.Join(names, " or "), strings.Join(lines, "\n  "))
}
