package signature

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/internal/cosignspec"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A Set is the signatures and attestations of one manifest. Each is fetched when it is needed.
type Set struct {
	subject *oci.Subject
	entries []entry
}

type entry struct {
	v1.Descriptor
	// predicateType comes from an unsigned annotation, and may be empty. It is used only to skip entries without fetching them.
	predicateType string
}

func (e entry) format() Format { return Signature{MediaType: string(e.MediaType)}.Format() }

// List returns the signatures and attestations that are attached to a subject.
func List(ctx context.Context, subject *registry.Subject) (*Set, error) {
	set := &Set{subject: (*oci.Subject)(subject)}
	attachments, err := set.subject.Attachments(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the signatures of %s: %w", subject.Digest, err)
	}
	for _, a := range attachments {
		for _, layer := range a.Layers {
			switch e := (entry{Descriptor: layer}); {
			case layer.MediaType == cosignspec.PayloadType:
				set.entries = append(set.entries, entry{layer, cosignspec.SignPredicate})
			case layer.MediaType == cosignspec.EnvelopeType:
				set.entries = append(set.entries, entry{layer, layer.Annotations[cosignspec.PredicateAnnotation]})
			case e.format() == SigstoreBundle:
				set.entries = append(set.entries, entry{layer, a.Annotations[cosignspec.BundlePredicateAnnotation]})
			}
		}
	}
	return set, nil
}

// Only returns the part of the set that is stored in one format.
func (s *Set) Only(format Format) *Set {
	return &Set{s.subject, slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool { return e.format() != format })}
}

// Len counts the signatures and attestations, whoever made them.
func (s *Set) Len() int { return len(s.entries) }
