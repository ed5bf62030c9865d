package layout

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/versioned"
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
	// Index is the digest of index.json. With Blobs, the number of blobs, it shows that nothing was lost in transit.
	Index v1.Hash `json:"index"`
	Blobs int     `json:"blobs"`
	Delta struct {
		// Omitted is in order of digest.
		Omitted []oci.OmittedBlob `json:"assumes"`
	} `json:"delta,omitzero"`
}

// readContents reads waybill.json. It returns the zero value for a folder or another program's archive, which have none.
func readContents(m medium) (contents, error) {
	var c contents
	raw, err := readSmall(m, contentsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err != nil {
		return c, err
	}
	err = versioned.Format{Field: "format", Newest: archiveFormat, Program: "Waybill"}.Unmarshal(raw, &c)
	if errors.Is(err, versioned.ErrNewer) {
		return c, problem.BadInputf("%w", err)
	}
	if err != nil || slices.ContainsFunc(c.Delta.Omitted, isMalformed) {
		return c, problem.Refusedf("%s is %w; copy the archive again", contentsFile, oci.ErrDamaged)
	}
	return c, nil
}

func isMalformed(b oci.OmittedBlob) bool {
	return !artifact.IsRepository(b.Repository) || !basePattern.MatchString(b.Base) ||
		oci.CheckDescriptor(v1.Descriptor{Digest: b.Digest, Size: b.Size}) != nil
}

func (c contents) delta() oci.Delta {
	delta := oci.Delta{}
	for _, omitted := range c.Delta.Omitted {
		delta[omitted.Digest] = omitted
	}
	return delta
}
