//go:build !race

package link

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// A socket reads and writes without telling Go's scheduler. Its calls never block, but
// one that copies a large buffer lasts long enough for the scheduler to take it for
// blocked and wake another thread, and those hand-overs cost a seventh of a mirror's CPU time.
type socket struct {
	net.Conn
	raw syscall.RawConn
}

func newSocket(c net.Conn) net.Conn {
	if tcp, ok := c.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return socket{c, raw}
		}
	}
	return c
}

func (s socket) Read(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = s.raw.Read(func(fd uintptr) (done bool) {
		n, errno = rawCall(syscall.SYS_READ, fd, p)
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil || errno != 0:
		return 0, s.failure("read", err, errno)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (s socket) Write(p []byte) (n int, err error) {
	var errno syscall.Errno
	err = s.raw.Write(func(fd uintptr) (done bool) {
		for errno = 0; n < len(p) && errno == 0; {
			var sent int
			sent, errno = rawCall(syscall.SYS_WRITE, fd, p[n:])
			n += sent
		}
		return errno != syscall.EAGAIN
	})
	if err != nil || errno != 0 {
		return n, s.failure("write", err, errno)
	}
	return n, nil
}

// failure returns the error that package net would, from that of the wait or else that of the call.
func (s socket) failure(op string, waiting error, errno syscall.Errno) error {
	cause := os.NewSyscallError(op, errno)
	if waiting != nil {
		cause = errors.Unwrap(waiting)
	}
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: cause}
}

func rawCall(call, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
		switch errno {
		case 0:
			return int(n), 0
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}
