package pipeline

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeListener accepts connections that have no buffer.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error {
	close(l)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestServeDropsAStalledClientAndKeepsASlowOne(t *testing.T) {
	const size = 64 << 10
	for pause, wantAll := range map[time.Duration]bool{clientTimeout / 2: true, 2 * clientTimeout: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			listener := make(pipeListener)
			handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) })
			server := newHTTPServer(handler, nil)
			var serving sync.WaitGroup
			serving.Go(func() {
				if err := serveUntilDone(ctx, server, listener); err != nil {
					t.Error(err)
				}
			})
			client, accepted := net.Pipe()
			listener <- accepted
			_, err := io.WriteString(client, "GET / HTTP/1.1\r\nHost: site\r\nConnection: close\r\n\r\n")
			total := 0
			for err == nil {
				time.Sleep(pause)
				var n int
				n, err = client.Read(make([]byte, 1000))
				total += n
			}
			if (total > size) != wantAll {
				t.Errorf("a client that reads every %s got %d bytes", pause, total)
			}
			stop()
			serving.Wait()
		})
	}
}
