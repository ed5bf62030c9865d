package layout

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// An archive is untrusted. Nothing is unpacked from it, so these limits only bound the cost of reading its headers.
const (
	maxEntries    = 100_000
	maxNameLength = 255
	blockSize     = 512
)

var errReadOnly = problem.BadInputf("an archive cannot be changed; mirror it into a folder, " +
	"make the change there, and mirror that into a new archive")

// An archive is a tar file that is read in place.
type archive struct {
	layout  *Layout
	content io.ReaderAt
	files   map[string]extent
	blobs   int
}

type extent struct{ offset, size int64 }

// OpenArchive reads the layout in a tar file, or in the parts that it was split into.
func OpenArchive(path string) (*Layout, error) {
	a, err := openArchive(path)
	if err != nil {
		return nil, err
	}
	return a.layout, nil
}

func openArchive(path string) (*archive, error) {
	v, err := openVolume(path)
	if err != nil {
		return nil, err
	}
	a, err := readArchive(path, v, v.size)
	if err != nil {
		defer v.Close()
		return nil, errors.Join(v.checkParts(context.Background()), err)
	}
	a.layout.volume = v
	return a, nil
}

func readArchive(path string, content io.ReaderAt, size int64) (*archive, error) {
	a := &archive{content: content, files: map[string]extent{}}
	a.layout = newLayout(path, a)
	err := a.scan(io.NewSectionReader(content, 0, size))
	if err == nil {
		err = a.layout.load(a.checkComplete)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return a, nil
}

// checkComplete refuses an archive that differs from its waybill.json. A folder is not checked, since it may grow after it is unpacked.
func (a *archive) checkComplete(c contents, index []byte) error {
	switch {
	case c.Format == 0: // another program wrote it
	case c.Index != artifact.Digest(index):
		return problem.Refusedf("%s is %w; copy the archive again", indexFile, oci.ErrDamaged)
	case a.blobs < c.Blobs:
		return problem.Refusedf("it is cut short: it has %d of its %d blobs; copy it again", a.blobs, c.Blobs)
	}
	return nil
}

// scan reads the headers, and seeks past the content.
func (a *archive) scan(content *io.SectionReader) error {
	entries := tar.NewReader(content)
	for count := 0; ; count++ {
		header, err := entries.Next()
		offset, _ := content.Seek(0, io.SeekCurrent) // a section's Seek cannot fail here
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && count == 0:
			return notATar(content)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return problem.Refusedf("it is cut short at byte %d; copy it again", content.Size())
		case err != nil:
			return problem.Refusedf("it is %w near byte %d (%w); copy it again", oci.ErrDamaged, offset, err)
		case count >= maxEntries:
			return problem.BadInputf("it has more than %d entries, which is the limit", maxEntries)
		}
		if err := a.add(header, offset); err != nil {
			return err
		}
		if header.Size > content.Size()-offset {
			return problem.Refusedf("it is cut short at byte %d, inside %s; copy it again", content.Size(), header.Name)
		}
		if count == 0 && header.Name == contentsFile {
			// A newer format may allow entries that add refuses, so the format is checked before them.
			if _, err := readContents(a); err != nil {
				return err
			}
		}
	}
}

func (a *archive) add(header *tar.Header, offset int64) error {
	name := strings.TrimSuffix(strings.TrimPrefix(header.Name, "./"), "/")
	_, repeated := a.files[name]
	sparse := false
	for key := range header.PAXRecords {
		sparse = sparse || strings.HasPrefix(key, "GNU.sparse.")
	}
	switch {
	case len(name) > maxNameLength:
		return problem.BadInputf("an entry's name has %d bytes; the limit is %d", len(name), maxNameLength)
	case header.Name != "./" && (!fs.ValidPath(name) || strings.Contains(name, `\`)):
		return problem.BadInputf("%q is not a plain path inside the archive", header.Name)
	case header.Typeflag == tar.TypeDir:
		return nil
	case header.Typeflag != tar.TypeReg || sparse:
		return problem.BadInputf("%q is a link, a device or a sparse file; an archive holds only regular files", header.Name)
	case repeated:
		return problem.BadInputf("%q is in it twice", name)
	}
	a.files[name] = extent{offset, header.Size}
	if strings.HasPrefix(name, "blobs/") {
		a.blobs++
	}
	return nil
}

func notATar(content io.ReaderAt) error {
	start := make([]byte, blockSize)
	_, _ = content.ReadAt(start, 0) // what cannot be read stays zero, and matches nothing
	if bytes.HasPrefix(start, []byte(contentsFile)) || bytes.HasPrefix(start[257:], []byte("ustar")) {
		return problem.Refusedf("its first entry is cut short, %w; copy it again", oci.ErrDamaged)
	}
	for _, magic := range []string{"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd7zXZ", "BZh", "PK\x03\x04"} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return problem.BadInputf("it is compressed, and an archive is read in place; decompress it first")
		}
	}
	return problem.BadInputf("it is not a tar archive")
}

func (a *archive) open(name string) (section, error) {
	e, ok := a.files[name]
	if !ok {
		return section{}, fs.ErrNotExist
	}
	return section{io.NewSectionReader(a.content, e.offset, e.size), io.NopCloser(nil)}, nil
}

func (*archive) lock(context.Context, *Layout) (func(), bool, error) { return nil, false, errReadOnly }

func (*archive) putBlob(context.Context, oci.Transfer) error { return errReadOnly }

func (*archive) commit(context.Context, tagSet, oci.Delta) (bool, error) { return false, errReadOnly }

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
