// Package registry reads, mirrors and serves releases in the places where they
// live: a registry, a folder or an archive.
//
// A place is written as one of
//
//	oci://HOST/PREFIX                        a registry, as a destination
//	oci://HOST/PREFIX/NAME-bundle:VERSION    a release in a registry; or @sha256:…
//	PATH                                     an OCI image layout in a folder
//	PATH.tar                                 the same in an archive
//	PATH:NAME:VERSION, PATH@sha256:…         one release of a folder or an archive
package registry

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/helmrepo"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/internal/remote"
	"github.com/waybill-dev/waybill/registry/internal/transport"
)

// DefaultJobs is how many requests go to one host at once, unless Options says otherwise.
const DefaultJobs = 48

// Options configures a Client. The zero value is ready for use.
type Options struct {
	// PlainHTTP lets a host that has no TLS speak plain HTTP. Loopback always may.
	PlainHTTP bool
	// CAFile holds PEM certificates that are trusted beside the system's.
	CAFile string
	// CA holds more such certificates, as text.
	CA []byte
	// Jobs limits the requests in flight to one host. The limit shrinks while a host answers 429.
	Jobs int
	// ImagesFrom, written oci://HOST/PREFIX, is where upstream images are read, and nowhere else.
	ImagesFrom string
	// ImagesFromLayout is how repositories are named under ImagesFrom. The default is bundle.PathLayout.
	ImagesFromLayout bundle.Layout
	// Keychain finds credentials. The default has the logins of Docker and Podman, and for charts those of Helm first.
	Keychain authn.Keychain
	// Observe receives an event.Waiting when another writer holds a lock, a problem.Problem for each warning,
	// and, many times a second, the Progress of Mirror and Verify.
	Observe event.Observer

	// stallTimeout is how long a request may make no progress before it is tried again. The default is 30 seconds.
	stallTimeout time.Duration
}

// A Client reaches places. It is safe for concurrent use.
type Client struct {
	remote  *remote.Client
	charts  *helmrepo.Client
	jobs    int
	observe event.Observer
	// imagesFrom is nil where images come from their own registries.
	imagesFrom oci.Store
	layout     bundle.Layout
}

// New checks the options and returns a client. It sends no request.
func New(options Options) (*Client, error) {
	c := &Client{jobs: cmp.Or(options.Jobs, DefaultJobs), layout: cmp.Or(options.ImagesFromLayout, bundle.PathLayout)}
	c.observe = oneAtATime(options.Observe)
	if c.jobs < 0 {
		return nil, problem.BadInputf("--jobs must be at least 1, not %d", c.jobs)
	}
	if c.layout != bundle.PathLayout && c.layout != bundle.FlatLayout {
		return nil, problem.BadInputf("--images-from-layout is path or flat, not %q", c.layout)
	}
	roots, err := readRoots(options.CAFile, options.CA)
	if err != nil {
		return nil, err
	}
	imageLogins, chartLogins := options.Keychain, options.Keychain
	if options.Keychain == nil {
		imageLogins, chartLogins = authfile.UserKeychain(), authfile.UserKeychain(authfile.HelmRegistryFile())
	}
	settings := transport.Options{
		PlainHTTP: options.PlainHTTP, Roots: roots, Jobs: c.jobs, Keychain: imageLogins,
		Stall: cmp.Or(options.stallTimeout, 30*time.Second), Observe: c.observe,
	}
	c.remote = remote.New(transport.New(settings))
	settings.Keychain = chartLogins
	c.charts = helmrepo.New(settings, authfile.HelmRepositoriesFile())
	if options.ImagesFrom != "" {
		host, prefix, err := parsePrefix(options.ImagesFrom)
		if err != nil {
			return nil, problem.BadInputf("--images-from: %w", err)
		}
		c.imagesFrom = c.remote.Store(host, prefix)
	}
	return c, nil
}

// oneAtATime returns an observer that many goroutines may call at once.
func oneAtATime(observe event.Observer) event.Observer {
	var mu sync.Mutex
	return func(e event.Event) {
		mu.Lock()
		defer mu.Unlock()
		observe.Send(e)
	}
}

// streams is how many blobs move at once. It leaves a third of a host's requests
// to mounts and manifests, which would otherwise queue behind long uploads.
func (c *Client) streams() int { return c.jobs - c.jobs/3 }

func readRoots(file string, more []byte) (*x509.CertPool, error) {
	if file == "" && len(more) == 0 {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if len(more) > 0 && !roots.AppendCertsFromPEM(more) {
		return nil, problem.BadInputf("the registry's authority holds no PEM certificate")
	}
	if file == "" {
		return roots, nil
	}
	certificates, err := textfile.ReadBytes(file)
	if err != nil {
		return nil, problem.BadInputf("--ca-file: %w", err)
	}
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(certificates, []byte("\ufeff"))) {
		return nil, problem.BadInputf("--ca-file: %s holds no PEM certificate; `openssl x509 -inform der` converts a binary one", file)
	}
	return roots, nil
}
