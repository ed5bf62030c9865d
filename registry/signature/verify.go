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

// A Verifier checks signatures against one trusted signer: a Key, or a keyless identity. String names the signer.
type Verifier interface {
	fmt.Stringer
	// Verify returns nil if the trusted signer made the signature. The caller checks which digest was signed.
	Verify(ctx context.Context, signature Signature, digest v1.Hash) error
}

// A Proof is a signature that a trusted signer made of the digest in question.
type Proof struct {
	Signature Signature
	Verifier  Verifier
	// Predicate is what an attestation says.
	Predicate json.RawMessage
}

// Verify returns the first signature of the subject that any of the verifiers accepts.
func Verify(ctx context.Context, subject *registry.Subject, verifiers []Verifier) (*Proof, error) {
	set, err := List(ctx, subject)
	if err != nil {
		return nil, err
	}
	return set.Verify(ctx, verifiers)
}

// Check is like Verify, for one signature that the caller has stored, such as that of an earlier Proof.
func Check(ctx context.Context, signature Signature, digest v1.Hash, verifiers []Verifier) (*Proof, error) {
	return check(ctx, signature, digest, cosignspec.SignPredicate, verifiers)
}

// ErrUntrusted matches the error that is returned when no signature is by a trusted signer.
var ErrUntrusted = errors.New("no trusted signature")

type untrustedError struct{ error }

func (e untrustedError) Is(target error) bool { return target == ErrUntrusted }
func (e untrustedError) Unwrap() error        { return e.error }

// Verify returns the first signature that any of the verifiers accepts. An attestation
// does not count as one: a statement about a release is not an approval of it.
func (s *Set) Verify(ctx context.Context, verifiers []Verifier) (*Proof, error) {
	return s.find(ctx, cosignspec.SignPredicate, verifiers)
}

// Provenance returns the first SLSA provenance that any of the verifiers accepts.
func (s *Set) Provenance(ctx context.Context, verifiers []Verifier) (*Proof, error) {
	return s.find(ctx, cosignspec.ProvenancePredicate, verifiers)
}

func (s *Set) find(ctx context.Context, predicateType string, verifiers []Verifier) (*Proof, error) {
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
			proof, err = check(ctx, Signature{string(e.MediaType), e.Annotations, content}, s.subject.Digest, predicateType, verifiers)
			if err == nil {
				return proof, nil
			}
		}
		reasons = append(reasons, err)
	}
	return nil, untrustedError{problem.Refusedf("%s@%s %s", s.subject.Repository(), s.subject.Digest, explain(reasons, verifiers))}
}

func check(ctx context.Context, signature Signature, digest v1.Hash, predicateType string, verifiers []Verifier) (*Proof, error) {
	c, err := signature.claim()
	if err != nil {
		return nil, err
	}
	reason := cosignspec.ErrOtherSigner
	for _, verifier := range verifiers {
		err := verifier.Verify(ctx, signature, digest)
		switch {
		case errors.Is(err, cosignspec.ErrOtherSigner):
		case err != nil:
			reason = err
		case !slices.Contains(c.digests, digest.String()):
			return nil, fmt.Errorf("%s made it for other content, %.80q", verifier, strings.Join(c.digests, ", "))
		case c.predicateType != predicateType:
			return nil, fmt.Errorf("it is an attestation of the type %.80q", c.predicateType)
		default:
			return &Proof{signature, verifier, c.predicate}, nil
		}
	}
	return nil, reason
}

func explain(reasons []error, verifiers []Verifier) string {
	if len(reasons) == 0 {
		return "has no signature: it was never signed, was copied without its signatures, or was changed after signing"
	}
	var names, lines []string
	for _, verifier := range verifiers {
		names = append(names, verifier.String())
	}
	others := 0
	for _, reason := range reasons {
		const shown = 5
		if errors.Is(reason, cosignspec.ErrOtherSigner) {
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
