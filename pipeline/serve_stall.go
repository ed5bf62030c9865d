package pipeline

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// A stallListener drops the clients that read nothing for a while. A slow client may take as long as it needs.
type stallListener struct {
	net.Listener
	timeout time.Duration
}

func (l stallListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &stallConn{Conn: conn, timeout: l.timeout}, nil
}

type stallConn struct {
	net.Conn
	timeout time.Duration
	// stalled makes later writes, such as the one that ends TLS, fail at once.
	stalled atomic.Bool
}

// Write tries again several times within the timeout, since the kernel wakes a writer only once much of its buffer is free.
func (c *stallConn) Write(p []byte) (written int, err error) {
	const attempts = 4
	for idle := 0; idle < attempts && !c.stalled.Load(); idle++ {
		if err := c.SetWriteDeadline(time.Now().Add(c.timeout / attempts)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(p[written:])
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if n > 0 {
			idle = -1
		}
	}
	c.stalled.Store(true)
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // or else the kernel keeps what is unsent for some minutes
	}
	return written, os.ErrDeadlineExceeded
}
