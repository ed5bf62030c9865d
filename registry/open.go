package registry

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A Release is a bundle that was opened in a location. Its content has been checked against its digest.
// Only a signature, which a Check verifies, shows that the digest is to be trusted.
type Release struct {
	Bundle *bundle.Bundle

	client   *Client
	store    oci.Store
	repo     oci.Repository
	manifest *oci.Manifest
	layer    bytes.Buffer
	// checked holds the attachments that the checks of Open saw.
	checked []oci.Attachment
}

// Raw returns the bundle's manifest and layer exactly as they are stored. bundle.Read can parse them again.
func (r *Release) Raw() (manifest, layer []byte) { return r.manifest.Raw, r.layer.Bytes() }

// Close closes the files of an archive. It does so for all releases that were opened together.
func (r *Release) Close() error { return r.store.Close() }

// A Check decides whether a bundle may be used. Open calls it when only the
// manifest has been read, so nothing that it refuses is fetched or unpacked.
type Check func(ctx context.Context, bundle *Subject) error

// Open reads the one release that a location names, if the checks allow it.
func (c *Client) Open(ctx context.Context, location string, checks ...Check) (*Release, error) {
	releases, err := c.open(ctx, location, false, checks)
	if err != nil {
		return nil, err
	}
	return releases[0], nil
}

// OpenAll is like Open, for a folder or an archive that may hold many releases. It returns at least one.
func (c *Client) OpenAll(ctx context.Context, location string, checks ...Check) ([]*Release, error) {
	return c.open(ctx, location, true, checks)
}

func (c *Client) open(ctx context.Context, location string, many bool, checks []Check) ([]*Release, error) {
	if rest, ok := strings.CutPrefix(location, scheme); ok {
		release, err := c.openRemote(ctx, rest, checks)
		if err != nil {
			return nil, err
		}
		return []*Release{release}, nil
	}
	p := parseLocal(location)
	l, err := p.open(c.observe)
	if err != nil {
		return nil, err
	}
	releases, err := c.openLocal(ctx, l, p, many, checks)
	if err != nil {
		defer l.Close()
		return nil, nameDamagedParts(ctx, err, l)
	}
	return releases, nil
}

func (c *Client) openRemote(ctx context.Context, text string, checks []Check) (*Release, error) {
	a, err := parseAddress(text)
	if err != nil {
		return nil, problem.BadInputf("%w", err)
	}
	if a.path == "" || a.reference() == "" {
		return nil, problem.BadInputf("%s%s names no release: write oci://HOST/PREFIX/NAME-bundle:VERSION, or @sha256:… for the version",
			scheme, text)
	}
	prefix, repository := path.Split(a.path)
	return c.read(ctx, c.remote.Store(a.host, prefix), repository, a.reference(), checks)
}

// A listedRelease is a bundle's tag in a folder or an archive.
type listedRelease struct {
	name, version string
	digest        v1.Hash
}

func listReleases(ctx context.Context, l *layout.Layout) []listedRelease {
	var releases []listedRelease
	for _, repository := range l.Repositories() {
		name, ok := strings.CutSuffix(repository, bundleSuffix)
		if !ok || strings.Contains(name, "/") {
			continue
		}
		tags := l.Tags(repository)
		for _, tag := range slices.Sorted(maps.Keys(tags)) {
			if strings.HasPrefix(tag, "sha256-") {
				continue
			}
			// An image's name may end in -bundle, too. A manifest that cannot be read is listed, so that opening it reports the cause.
			if m, err := l.Repository(repository).Manifest(ctx, tag); err != nil || m.Annotations[artifact.FormatAnnotation] != "" {
				releases = append(releases, listedRelease{name, tag, tags[tag].Digest})
			}
		}
	}
	return releases
}

func (c *Client) openLocal(ctx context.Context, l *layout.Layout, p localLocation, many bool, checks []Check) ([]*Release, error) {
	var (
		names  []string
		picked []listedRelease
	)
	for _, r := range listReleases(ctx, l) {
		names = append(names, r.name+":"+r.version)
		if (p.name == "" || (p.name == r.name && p.version == r.version)) && (p.digest == "" || p.digest == r.digest.String()) {
			picked = append(picked, r)
		}
	}
	switch {
	case len(names) == 0:
		return nil, problem.BadInputf("%s holds no release; if a mirror into it was interrupted, run that again", p.path)
	case len(picked) == 0:
		return nil, problem.BadInputf("%w", oci.Missingf("%s does not hold that release, only %s", p.path, strings.Join(names, ", ")))
	case len(picked) > 1 && !many:
		return nil, problem.BadInputf("%s holds %s; pick one, as in %s:%s", p.path, strings.Join(names, ", "), p.path, names[0])
	}
	releases := make([]*Release, len(picked))
	for i, r := range picked {
		release, err := c.read(ctx, l, r.name+bundleSuffix, r.digest.String(), checks)
		if err != nil {
			return nil, err
		}
		releases[i] = release
	}
	return releases, nil
}

func (c *Client) read(ctx context.Context, store oci.Store, repository, reference string, checks []Check) (*Release, error) {
	r := &Release{client: c, store: store, repo: store.Repository(repository)}
	var err error
	r.manifest, err = r.repo.Manifest(ctx, reference)
	if err != nil {
		return nil, err
	}
	subject := r.Subject()
	for _, check := range checks {
		if err := check(ctx, subject); err != nil {
			return nil, err
		}
	}
	r.checked = (*oci.Subject)(subject).Seen()
	r.Bundle, err = bundle.Read(r.manifest.Raw, func(layer v1.Descriptor) (io.ReadCloser, error) {
		content, err := r.repo.Blob(ctx, layer, 0)
		if err != nil {
			return nil, err
		}
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(content, &r.layer), content}, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.repo, err)
	}
	return r, nil
}

// nameDamagedParts extends an error about damage with the parts of split archives that must be copied again.
func nameDamagedParts(ctx context.Context, err error, stores ...oci.Store) error {
	if !oci.IsLost(err) {
		return err
	}
	for i, store := range stores {
		if !slices.Contains(stores[:i], store) {
			if parts := store.FindDamage(ctx); parts != nil {
				err = fmt.Errorf("%w\n%w", parts, err)
			}
		}
	}
	return err
}

// A Subject is a manifest that signatures can be attached to. The packages signature and signing work on it.
// Its one exported field is Digest, the v1.Hash of the manifest.
type Subject oci.Subject

// Subject returns the bundle as a subject.
func (r *Release) Subject() *Subject {
	return (*Subject)(oci.NewSubject(r.manifest, r.repo, r.store))
}

// ChartSubject returns the release's chart as a subject.
func (r *Release) ChartSubject(ctx context.Context) (*Subject, error) {
	repo := r.store.Repository(r.Bundle.Name)
	m, err := repo.Manifest(ctx, r.Bundle.Chart.Digest)
	if err != nil {
		return nil, fmt.Errorf("the chart of %s %s: %w", r.Bundle.Name, r.Bundle.Version, err)
	}
	return (*Subject)(oci.NewSubject(m, repo, r.store)), nil
}

// ImageSubject returns an upstream image, named as for ResolveImage, as a subject.
func (c *Client) ImageSubject(ctx context.Context, reference string) (*Subject, error) {
	repo, m, err := c.upstreamManifest(ctx, reference)
	if err != nil {
		return nil, err
	}
	return (*Subject)(oci.NewSubject(m, repo, nil)), nil
}
