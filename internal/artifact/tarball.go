package artifact

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	// The standard library's gzip output may change with the toolchain; this one is pinned in go.mod.
	"github.com/klauspost/compress/gzip"
)

// Tarball packs files into a gzipped tar whose bytes depend only on their names and content.
// It also returns the digest of the uncompressed tar.
func Tarball(files map[string][]byte) (archive []byte, tarDigest string, err error) {
	var out bytes.Buffer
	zipped, sum := gzip.NewWriter(&out), sha256.New()
	tarred := tar.NewWriter(io.MultiWriter(zipped, sum))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{
			Typeflag: tar.TypeReg,
			Name:     name,
			Size:     int64(len(files[name])),
			Mode:     0o644,
			ModTime:  time.Unix(0, 0),
			Format:   tar.FormatPAX,
		}
		if err := tarred.WriteHeader(header); err != nil {
			return nil, "", fmt.Errorf("packing %q: %w", name, err)
		}
		if _, err := tarred.Write(files[name]); err != nil {
			return nil, "", fmt.Errorf("packing %q: %w", name, err)
		}
	}
	if err := tarred.Close(); err != nil {
		return nil, "", err
	}
	if err := zipped.Close(); err != nil {
		return nil, "", err
	}
	return out.Bytes(), fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}
