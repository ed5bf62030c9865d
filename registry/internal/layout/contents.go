package layout

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

const (
	contentsFile = "waybill.json"
	// archiveFormat is the newest format of an archive that this package reads, and the one it writes.
	archiveFormat = 1
)

var basePattern = regexp.MustCompile(`^[\w.:@-]+$`)

// contents is waybill.json, the first file of an archive.
type contents struct {
	Format int `json:"format"`
	// Index is the digest of index.json. With Blobs, their number, it shows that nothing was lost on the way.
	Index v1.Hash `json:"index"`
	Blobs int     `json:"blobs"`
	Delta *Delta  `json:"delta,omitempty"`
}

// A Delta lists the blobs that an archive leaves out, since its receiver has them.
type Delta struct {
	// Assumes is in order of digest.
	Assumes []Assumption `json:"assumes"`
}

// An Assumption is a blob that came with an earlier release.
type Assumption struct {
	Digest v1.Hash `json:"digest"`
	Size   int64   `json:"size"`
	// Repository is where, under a mirror's prefix, the release Base put it.
	Repository string `json:"repository"`
	// Base is written NAME:VERSION@DIGEST.
	Base string `json:"base"`
}

// NewDelta returns nil if nothing is assumed.
func NewDelta(assumes []Assumption) *Delta {
	if len(assumes) == 0 {
		return nil
	}
	slices.SortFunc(assumes, func(a, b Assumption) int { return cmp.Compare(a.Digest.Hex, b.Digest.Hex) })
	return &Delta{Assumes: assumes}
}

// Find returns the assumption about a blob. A nil Delta has none.
func (d *Delta) Find(digest v1.Hash) (Assumption, bool) {
	if d == nil {
		return Assumption{}, false
	}
	i, ok := slices.BinarySearchFunc(d.Assumes, digest.Hex, func(a Assumption, hex string) int { return cmp.Compare(a.Digest.Hex, hex) })
	if !ok {
		return Assumption{}, false
	}
	return d.Assumes[i], true
}

// loadContents reads waybill.json, which a folder or another program's archive does not have.
func (l *Layout) loadContents(index []byte) error {
	raw, err := readSmall(l.medium, contentsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	c, err := parseContents(raw)
	if err != nil {
		return err
	}
	if c.Delta != nil {
		l.Delta = NewDelta(c.Delta.Assumes)
	}
	// An unpacked archive is a folder, which may have grown since.
	a, ok := l.medium.(*archive)
	switch {
	case !ok:
	case c.Index != artifact.Digest(index):
		return problem.Refusedf("%s is %w; copy the archive again", indexFile, oci.ErrDamaged)
	case a.blobs < c.Blobs:
		return problem.Refusedf("it is cut short: it has %d of its %d blobs; copy it again", a.blobs, c.Blobs)
	}
	return nil
}

func parseContents(raw []byte) (contents, error) {
	// The format comes first, since a newer one may not fit the type.
	var head struct{ Format int }
	if json.Unmarshal(raw, &head) == nil && head.Format > archiveFormat {
		return contents{}, problem.BadInputf("it has format %d, which is newer than format %d that this Waybill reads; upgrade Waybill",
			head.Format, archiveFormat)
	}
	var c contents
	valid := json.Unmarshal(raw, &c) == nil && c.Format >= 1
	if valid && c.Delta != nil {
		valid = !slices.ContainsFunc(c.Delta.Assumes, func(a Assumption) bool {
			return !oci.IsRepository(a.Repository) || !basePattern.MatchString(a.Base) ||
				oci.CheckDescriptor(v1.Descriptor{Digest: a.Digest, Size: a.Size}) != nil
		})
	}
	if !valid {
		return contents{}, problem.Refusedf("%s is %w; copy the archive again", contentsFile, oci.ErrDamaged)
	}
	return c, nil
}
