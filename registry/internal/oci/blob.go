package oci

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
)

// ErrDamaged marks content that does not match its digest.
var ErrDamaged = errors.New("damaged or was changed")

// A BlobSource is the part of a Repository that blobs are copied from.
type BlobSource interface {
	fmt.Stringer
	Blob(ctx context.Context, blob v1.Descriptor, offset int64) (io.ReadCloser, error)
}

// A Transfer is a blob on its way into a repository.
type Transfer struct {
	v1.Descriptor
	From BlobSource
	// MountFrom is a repository that has the blob. If it is in the same registry, the blob is mounted from it.
	MountFrom Repository
	// LikelyNew is true if the repository has no tag yet, and so most likely lacks the blob.
	LikelyNew bool
	// Replace sends the blob even if the repository claims to have it.
	Replace bool
	// Done, if set, is called once the blob is stored, which in an archive is at the end of Write.
	Done func()
}

// Finish reports that the blob is stored.
func (t Transfer) Finish() {
	if t.Done != nil {
		t.Done()
	}
}

// Bytes is a blob in memory.
type Bytes []byte

// Transfer returns the argument for Repository.PutBlob.
func (b Bytes) Transfer() Transfer {
	return Transfer{Descriptor: v1.Descriptor{Digest: artifact.Digest(b), Size: int64(len(b))}, From: b}
}

// Blob implements BlobSource.
func (b Bytes) Blob(_ context.Context, _ v1.Descriptor, offset int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(b[offset:])), nil
}

func (Bytes) String() string { return "memory" }

// ReadBlob streams a blob. If the blob does not match its digest, the stream returns ErrDamaged
// in place of its last bytes, so that no reader ever gets all of a wrong blob.
func ReadBlob(ctx context.Context, from BlobSource, blob v1.Descriptor) (io.ReadCloser, error) {
	return readRest(ctx, from, blob, bytes.NewReader(nil))
}

// readRest is ReadBlob for the part that follows start.
func readRest(ctx context.Context, from BlobSource, blob v1.Descriptor, start io.Reader) (io.ReadCloser, error) {
	sum, err := v1.Hasher(blob.Digest.Algorithm)
	if err != nil {
		return nil, err
	}
	offset, err := io.Copy(sum, start)
	if err != nil {
		return nil, err
	}
	content := io.NopCloser(bytes.NewReader(nil))
	if offset < blob.Size {
		content, err = from.Blob(ctx, blob, offset)
		if err != nil {
			return nil, err
		}
	}
	return &checkedReader{ReadCloser: content, ctx: ctx, from: from, blob: blob, sum: sum, left: blob.Size - offset}, nil
}

type checkedReader struct {
	io.ReadCloser
	ctx  context.Context
	from BlobSource
	blob v1.Descriptor
	sum  hash.Hash
	left int64
	err  error
}

func (r *checkedReader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.left > 0 {
		n, r.err = r.ReadCloser.Read(p[:min(int64(len(p)), r.left)])
		r.sum.Write(p[:n])
		r.left -= int64(n)
	}
	switch {
	case r.left == 0:
		r.err = io.EOF
		if got := hex.EncodeToString(r.sum.Sum(nil)); got != r.blob.Digest.Hex {
			n, r.err = 0, r.damaged("its content has digest "+r.blob.Digest.Algorithm+":"+got)
		}
	case r.err == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection, not the blob's end
		r.err = r.damaged(fmt.Sprintf("its last %d bytes are missing", r.left))
	}
	return n, r.err
}

func (r *checkedReader) damaged(how string) error {
	return problem.Refusedf("%s: blob %s is %w: %s", r.from, r.blob.Digest, ErrDamaged, how)
}

// ReadAll returns a checked blob of at most limit bytes.
func ReadAll(ctx context.Context, from BlobSource, blob v1.Descriptor, limit int64) ([]byte, error) {
	if blob.Size > limit {
		return nil, problem.BadInputf("%s: blob %s has %d bytes; the limit is %d MiB", from, blob.Digest, blob.Size, limit>>20)
	}
	content, err := ReadBlob(ctx, from, blob)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// CheckBlob reads every byte of a blob and compares them with its digest.
func CheckBlob(ctx context.Context, from BlobSource, blob v1.Descriptor) error {
	content, err := ReadBlob(ctx, from, blob)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = copyBlob(io.Discard, content, blob.Size)
	return err
}

// IsLost reports whether err says that content is missing or damaged, rather than out of reach.
func IsLost(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, problem.ErrRefused)
}

// A Slot is the space for one blob on a disk.
type Slot interface {
	io.ReaderAt
	io.WriterAt
}

// Fill writes the blob into a slot, of which an earlier run has written the first written bytes.
// If those turn out to be wrong, it starts again.
func (t Transfer) Fill(ctx context.Context, slot Slot, written int64) error {
	written = min(written, t.Size)
	rest, err := readRest(ctx, t.From, t.Descriptor, io.NewSectionReader(slot, 0, written))
	if err != nil {
		return err
	}
	_, err = copyBlob(io.NewOffsetWriter(slot, written), rest, t.Size)
	rest.Close()
	if written > 0 && errors.Is(err, ErrDamaged) {
		return t.Fill(ctx, slot, 0)
	}
	return err
}

func copyBlob(w io.Writer, r io.Reader, size int64) (int64, error) {
	// Hiding ReadFrom makes the copy use this buffer, which saves system calls.
	return io.CopyBuffer(struct{ io.Writer }{w}, r, make([]byte, min(size+1, 128<<10)))
}
