package command

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
)

func newServe() *cobra.Command {
	var address, prefix, certFile, keyFile string
	cmd := &cobra.Command{
		Use:   "serve PLACE...",
		Short: "Serve folders and archives as a read-only registry",
		Long: `Serve folders and archives as a read-only registry, without unpacking them.

It prints the address of each release, and runs until it is interrupted. It asks for
no login: whoever reaches the address can pull.`,
		Example: `  # On loopback, for a look with crane or skopeo
  waybill serve platform-1.4.0.tar

  # For the nodes of a site that has no registry yet: a base and its delta, with TLS
  waybill serve platform-1.4.0.tar platform-1.5.0.tar --listen 10.0.0.5:5000 --prefix k8s \
    --tls-cert server.pem --tls-key server-key.pem`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return problem.BadInputf("--listen: %w; write HOST:PORT, such as 127.0.0.1:5000, or 0.0.0.0:5000 for every interface", err)
			}
			handler, err := registry.NewServer(cmd.Context(), args, prefix, cli.Observer(cmd))
			if err != nil {
				return err
			}
			defer handler.Close()
			server := newHTTPServer(handler, cmd.ErrOrStderr())
			if certFile != "" {
				certificate, err := readKeyPair(certFile, keyFile)
				if err != nil {
					return problem.BadInputf("--tls-cert and --tls-key: %w", err)
				}
				server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
			}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("%w; pass another --listen, where port 0 picks a free one", err)
			}
			for _, release := range handler.Releases() {
				fmt.Fprintf(cmd.OutOrStdout(), "oci://%s/%s\n", listener.Addr(), release)
			}
			return serveUntilDone(cmd.Context(), server, listener, cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&address, "listen", "127.0.0.1:5000", "the `address` to listen on; port 0 picks a free one")
	flags.StringVar(&prefix, "prefix", "", "serve every repository under this `path`")
	flags.StringVar(&certFile, "tls-cert", "", "speak TLS with the certificate chain in this PEM `file`")
	flags.StringVar(&keyFile, "tls-key", "", "the PEM `file` with the certificate's private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// clientTimeout is how long a client may send and read nothing.
const clientTimeout = 30 * time.Second

func newHTTPServer(handler http.Handler, stderr io.Writer) *http.Server {
	// With HTTP/2, a client could leave a stream unread and still keep its connection busy.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler: handler, Protocols: &protocols, ReadTimeout: clientTimeout, IdleTimeout: clientTimeout,
		ErrorLog: log.New(stderr, "warning: ", 0),
	}
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, certErr := textfile.ReadBytes(certFile)
	key, keyErr := textfile.ReadBytes(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func serveUntilDone(ctx context.Context, server *http.Server, listener net.Listener, stderr io.Writer) error {
	ended := make(chan error, 1)
	listener = stallListener{listener, clientTimeout}
	if server.TLSConfig != nil {
		fmt.Fprintf(stderr, "Serving on https://%s until interrupted.\n", listener.Addr())
		go func() { ended <- server.ServeTLS(listener, "", "") }()
	} else {
		fmt.Fprintf(stderr, "Serving on http://%s until interrupted.\n", listener.Addr())
		go func() { ended <- server.Serve(listener) }()
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	// Pulls that are under way get a moment to finish.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
