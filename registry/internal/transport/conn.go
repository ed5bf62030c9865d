package transport

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// A dialer makes connections that send a body in large writes. net/http's own writes
// are 32 KiB, and on a fast network their system calls cost more than computing the digest.
type dialer struct{ buffers sync.Pool }

type buffer [256 << 10]byte

func newDialer() *dialer {
	return &dialer{sync.Pool{New: func() any { return new(buffer) }}}
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := (&net.Dialer{Timeout: 15 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return conn{c, d}, nil
}

type conn struct {
	net.Conn
	dialer *dialer
}

// ReadFrom implements io.ReaderFrom.
func (c conn) ReadFrom(body io.Reader) (int64, error) {
	b := c.dialer.buffers.Get().(*buffer)
	defer c.dialer.buffers.Put(b)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, b[:])
}
