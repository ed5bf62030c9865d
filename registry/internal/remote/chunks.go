package remote

import (
	"context"
	"fmt"
	"io"
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/internal/transport"
)

const (
	// Registries on S3 want at least 5 MiB.
	largestChunk  = 8 << 20
	smallestChunk = 128 << 10
	chunkBuffers  = 4
)

func (u *upload) shrinkChunks() {
	size := int(min(u.blob.Size/2, largestChunk))
	if u.chunkSize > 0 {
		size = u.chunkSize / 2
	}
	u.chunkSize = min(max(size, smallestChunk, u.minChunkSize), largestChunk)
}

// sendChunks sends the blob in pieces, so that a cut costs one piece.
func (u *upload) sendChunks(ctx context.Context) error {
	var buffer []byte
	select {
	case buffer = <-u.registry.client.chunks:
	case <-ctx.Done():
		return ctx.Err()
	}
	if buffer == nil {
		buffer = make([]byte, largestChunk)
	}
	defer func() { u.registry.client.chunks <- buffer }()

	source := &intermittent{BlobSource: u.blob.From}
	content, err := oci.ReadBlob(ctx, source, u.blob.Descriptor)
	if err != nil {
		return sourceError{err}
	}
	defer content.Close()
	for offset := int64(0); offset < u.blob.Size; {
		chunk := buffer[:min(int64(u.chunkSize), u.blob.Size-offset)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return sourceError{err}
		}
		source.Close()
		if err := u.sendChunk(ctx, chunk, offset); err != nil {
			return err
		}
		if offset += int64(len(chunk)); offset > u.furthest {
			u.furthest = offset
			u.retry.Progress()
		}
	}
	_, err = u.registry.Fetch(ctx, u.closingRequest(), maxReceipt)
	return err
}

// sendChunk goes on from where the registry says that a broken request ended.
// If it has dropped the session, the error is that of the request.
func (u *upload) sendChunk(ctx context.Context, chunk []byte, offset int64) error {
	for retry := u.registry.Retry(); len(chunk) > 0; {
		request := u.sessionRequest(http.MethodPatch)
		request.Body = chunk
		request.Header.Set("Content-Range", fmt.Sprintf("%d-%d", offset, offset+int64(len(chunk))-1))
		answer, err := u.registry.FetchOnce(ctx, request, maxReceipt)
		if err == nil {
			return u.follow(answer)
		}
		// A first chunk that is cut may still be too large, and starting over costs nothing.
		if transport.IsCut(err) && offset == 0 {
			return err
		}
		if err := retry.After(ctx, err); err != nil {
			return err
		}
		if transport.Status(err) == http.StatusTooManyRequests {
			continue
		}
		received, ok := u.received(ctx)
		if !ok || received < offset || received > offset+int64(len(chunk)) {
			return err
		}
		if received > offset {
			retry.Progress()
		}
		chunk, offset = chunk[received-offset:], received
	}
	return nil
}

// received asks how many bytes the session holds.
func (u *upload) received(ctx context.Context) (int64, bool) {
	answer, err := u.registry.Fetch(ctx, u.sessionRequest(http.MethodGet), maxReceipt)
	if err != nil || u.follow(answer) != nil {
		return 0, false
	}
	var last int64
	if _, err := fmt.Sscanf(answer.Header.Get("Range"), "0-%d", &last); err != nil {
		return 0, false
	}
	if last <= 0 {
		return 0, true // an empty session has the range 0-0, too
	}
	return last + 1, true
}

// An intermittent is a source that may be closed between reads, and opens again where it was.
// A download that stayed open while its chunk waits for a turn could block the upload whose turn it is.
type intermittent struct {
	oci.BlobSource
	open    func() (io.ReadCloser, error)
	content io.ReadCloser
	offset  int64
}

func (s *intermittent) Blob(ctx context.Context, blob v1.Descriptor, offset int64) (io.ReadCloser, error) {
	s.offset, s.open = offset, func() (io.ReadCloser, error) { return s.BlobSource.Blob(ctx, blob, s.offset) }
	return s, nil
}

func (s *intermittent) Read(p []byte) (n int, err error) {
	if s.content == nil {
		if s.content, err = s.open(); err != nil {
			return 0, err
		}
	}
	n, err = s.content.Read(p)
	s.offset += int64(n)
	return n, err
}

func (s *intermittent) Close() error {
	content := s.content
	if s.content = nil; content == nil {
		return nil
	}
	return content.Close()
}
