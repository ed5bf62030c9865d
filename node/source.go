package node

import (
	"context"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
)

// A source is where a release comes from.
type source interface {
	fmt.Stringer
	// Digest returns the bundle's digest, with no request to a registry.
	Digest(ctx context.Context) (v1.Hash, error)
	// Bundle returns the bundle with that digest.
	Bundle(ctx context.Context) (*bundle.Bundle, error)
	// Signature returns a trusted signature of that digest.
	Signature(ctx context.Context) (*signature.Proof, error)
	OpenImageFile(ctx context.Context, file bundle.ImageFile, platform string) (io.ReadCloser, error)
	RelayImage(ctx context.Context, reference, platform string) (*registry.Relay, error)
	// Raw returns the bytes of the bundle, once Bundle has returned it.
	Raw() (manifest, layer []byte)
}

// A place is a source in a registry, a folder or an archive. It is opened when it is first needed.
type place struct {
	name    string
	client  *registry.Client
	release *registry.Release
	// With keys, the place opens only what one of them signed.
	keys  []signature.Verifier
	proof *signature.Proof
}

func newPlace(options ApplyOptions) (*place, error) {
	if strings.HasPrefix(options.Bundle, "oci://") && !strings.Contains(options.Bundle, "@sha256:") {
		// The place is not quoted, since it may hold a password.
		err := problem.BadInputf("a host takes a release from a registry by digest only, since a tag can move; " +
			"write oci://HOST/PREFIX/NAME-bundle@sha256:DIGEST")
		return nil, problem.WithHints(err, problem.Hint{To: "see the digest", Use: "Inspect", Value: "BUNDLE"})
	}
	return &place{name: options.Bundle, keys: options.Keys}, nil
}

// use makes the place read through another client. It is opened and verified again when it is next needed.
func (p *place) use(client *registry.Client) error {
	err := p.Close()
	p.client, p.release = client, nil
	return err
}

func (p *place) String() string { return p.name }

func (p *place) Digest(ctx context.Context) (v1.Hash, error) {
	if _, text, _ := strings.Cut(p.name, "@"); strings.HasPrefix(p.name, "oci://") {
		if digest, err := v1.NewHash(text); err == nil {
			return digest, nil
		}
	}
	b, err := p.Bundle(ctx)
	if err != nil {
		return v1.Hash{}, err
	}
	return b.Digest, nil
}

func (p *place) Bundle(ctx context.Context) (*bundle.Bundle, error) {
	if p.release == nil {
		release, err := p.open(ctx)
		if err != nil {
			return nil, err
		}
		p.release = release
	}
	return p.release.Bundle, nil
}

func (p *place) OpenImageFile(ctx context.Context, file bundle.ImageFile, platform string) (io.ReadCloser, error) {
	if _, err := p.Bundle(ctx); err != nil {
		return nil, err
	}
	return p.release.OpenImageFile(ctx, file, platform)
}

func (p *place) RelayImage(ctx context.Context, reference, platform string) (*registry.Relay, error) {
	if _, err := p.Bundle(ctx); err != nil {
		return nil, err
	}
	return p.release.RelayImage(ctx, reference, platform)
}

func (p *place) Raw() (manifest, layer []byte) { return p.release.Raw() }

func (p *place) Close() error {
	if p.release == nil {
		return nil
	}
	return p.release.Close()
}
