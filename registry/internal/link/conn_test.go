package link

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
)

// connect returns a connection of the dialer's, and its other end.
func connect(t *testing.T) (ours net.Conn, theirs *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if ours, err = newDialer().dial(t.Context(), "tcp", listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ours.Close() })
	if theirs, err = listener.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { theirs.Close() })
	return ours, theirs
}

func TestConnKeepsTheContractOfNetConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		ours, theirs := connect(t)
		return ours, theirs, func() { _, _ = ours.Close(), theirs.Close() }, nil
	})
}

func TestConnWritesMoreThanTheSocketHolds(t *testing.T) {
	ours, theirs := connect(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = io.CopyN(theirs, theirs, int64(len(sent))) // the comparison shows a failure
		theirs.Close()
	}()
	echo := make(chan []byte)
	go func() {
		received, _ := io.ReadAll(ours)
		echo <- received
	}()
	if n, err := ours.Write(sent); n != len(sent) || err != nil {
		t.Fatalf("Write() = %d, %v; want %d", n, err, len(sent))
	}
	if received := <-echo; !bytes.Equal(received, sent) {
		t.Errorf("the %d bytes that came back are not the %d that were sent", len(received), len(sent))
	}
}

func TestConnFailsAsPackageNetDoes(t *testing.T) {
	ours, theirs := connect(t)
	check := func(err error, op string, cause error) {
		t.Helper()
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != op || !errors.Is(err, cause) {
			t.Errorf("got %v, want a %s that fails with %v", err, op, cause)
		}
	}
	if err := errors.Join(theirs.SetLinger(0), theirs.Close()); err != nil {
		t.Fatal(err)
	}
	_, err := ours.Read(make([]byte, 1))
	check(err, "read", syscall.ECONNRESET)
	_, err = ours.Write([]byte("x"))
	check(err, "write", syscall.EPIPE)
	ours.Close()
	_, err = ours.Read(make([]byte, 1))
	check(err, "read", net.ErrClosed)
}
