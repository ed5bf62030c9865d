package transfer

import (
	"context"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// Progress is how far the work has come, in bytes of blobs.
type Progress struct {
	// Done includes the blobs that the destination already had. Moved counts only the bytes that were read.
	Done, Total, Moved int64
}

// A meter counts the bytes of blobs, and reports the Progress.
type meter struct {
	report func(Progress)

	mu sync.Mutex
	Progress
	// reached is how far each blob has come, and read holds those of which any byte was read.
	reached map[v1.Hash]int64
	read    map[v1.Hash]bool
}

func newMeter(blobs []*blob, report func(Progress)) *meter {
	m := &meter{report: report, reached: map[v1.Hash]int64{}, read: map[v1.Hash]bool{}}
	for _, b := range blobs {
		m.add(b)
	}
	return m
}

// add counts a blob towards the total, once.
func (m *meter) add(b *blob) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.reached[b.Digest]; !known {
		m.Total, m.reached[b.Digest] = m.Total+b.Size, 0
	}
}

// advance notes that a blob has come as far as an offset, by reading n more bytes.
func (m *meter) advance(b *blob, offset, n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if gain := offset - m.reached[b.Digest]; gain > 0 {
		m.Done, m.reached[b.Digest] = m.Done+gain, offset
	}
	m.Moved += n
	if n > 0 {
		m.read[b.Digest] = true
	}
	if m.report != nil {
		m.report(m.Progress)
	}
}

func (m *meter) moved() (blobs int, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.read), m.Moved
}

func (m *meter) source(b *blob) oci.BlobSource { return meteredSource{b.from, m, b} }

type meteredSource struct {
	oci.BlobSource
	meter *meter
	blob  *blob
}

func (s meteredSource) Blob(ctx context.Context, d v1.Descriptor, offset int64) (io.ReadCloser, error) {
	content, err := s.BlobSource.Blob(ctx, d, offset)
	if err != nil {
		return nil, err
	}
	return &meteredReader{content, s, offset}, nil
}

type meteredReader struct {
	io.ReadCloser
	source meteredSource
	offset int64
}

func (r *meteredReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.offset += int64(n)
	r.source.meter.advance(r.source.blob, r.offset, int64(n))
	return n, err
}
