// Package transfer copies releases from store to store, and checks what a store holds.
package transfer

import (
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A Kind says what a piece is. Kinds are written in this order, so that a release that can be seen is whole.
type Kind int

// The kinds of pieces.
const (
	Image Kind = iota
	Chart
	Bundle
)

func (k Kind) String() string { return [...]string{"image", "chart", "bundle"}[k] }

// A Piece is one tagged part of a release.
type Piece struct {
	Kind Kind
	// Name is an image's upstream name, and else the release's NAME:VERSION.
	Name string
	// Release is written NAME:VERSION@DIGEST.
	Release string
	// Path is the piece's repository in any store. Tag is empty for an image that has none.
	Path, Tag string
	Digest    v1.Hash
	// Place is where the release is. Upstream has an image that Place lacks.
	Place    oci.Store
	Upstream oci.Repository
	// Manifest is set if it has been read already.
	Manifest *oci.Manifest
	// ByTag says that pods pull an image by its tag, so that no other tag will do.
	ByTag bool
	// Checked holds the attachments that a check of signatures has seen.
	Checked []oci.Attachment
}

func (p Piece) String() string { return fmt.Sprintf("%s %s", p.Kind, p.Name) }

func (p Piece) needsOwnTag() bool { return p.Kind != Image || p.ByTag }

// tags returns the tags that a piece may have, the best first.
func (p Piece) tags() []string {
	switch {
	case p.Tag == "":
		return []string{oci.KeepTag(p.Digest)}
	case p.ByTag:
		return []string{p.Tag}
	}
	return []string{p.Tag, oci.SuffixedTag(p.Tag, p.Digest), oci.KeepTag(p.Digest)}
}

// claimTags returns which piece gets each PATH:TAG where that is free.
// It refuses two things with one name, except for an upstream tag that has moved between releases.
func claimTags(pieces []Piece) (map[string]Piece, error) {
	claims := map[string]Piece{}
	for _, p := range pieces {
		name := p.Path + ":" + p.Tag
		other, taken := claims[name]
		moved := p.Kind == Image && other.Kind == Image && p.Name == other.Name
		switch {
		case !taken:
			claims[name] = p
		case moved && p.ByTag && other.ByTag && other.Digest != p.Digest:
			return nil, problem.BadInputf("%s and %s both pull %s by its tag, and pin it to %s and to %s; "+
				"build them with one lock, or mirror them to different places", other.Release, p.Release, p.Name, other.Digest, p.Digest)
		case other.Digest == p.Digest || p.Tag == "" || moved:
			if p.ByTag {
				claims[name] = p
			}
		case p.Kind == other.Kind && p.Kind != Image:
			return nil, problem.BadInputf("the releases %s and %s have one name and version; mirror one of them", other.Release, p.Release)
		default:
			return nil, problem.BadInputf("%s and %s would both be %s in the mirror; build with container_infra_layout=path, or rename the release",
				other, p, name)
		}
	}
	return claims, nil
}
