package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/internal/sweep"
)

// ListOptions configures List.
type ListOptions struct {
	// LookFor holds names of releases to look for, beyond those that the registry's catalogue and the log of its mirrors give.
	LookFor []string
}

// A ListReport holds the releases of a location, in order of name, and then from the oldest version to the newest.
type ListReport struct {
	Releases []ListedRelease `json:"releases"`
	// Complete is false if the registry may hold releases of other names.
	Complete bool `json:"complete"`
}

// A ListedRelease is a release that a location holds.
type ListedRelease struct {
	bundle.Release
	// Size is the number of bytes in the bundle, the chart, the images and the files. A layer that several of them share counts once.
	Size int64 `json:"size"`
	// Missing counts the images and other parts that the location lacks, and that Size therefore leaves out.
	Missing int `json:"missing"`
	// Bases names the releases whose blobs a delta leaves out, each as NAME:VERSION@DIGEST. Size includes those blobs.
	Bases []string `json:"bases,omitempty"`
	// Error says why the release, or a part of it, could not be read.
	Error string `json:"error,omitempty"`
}

// List returns the releases in a registry's prefix, a folder or an archive. It reads bundles and manifests, but no image's layers.
// It calls inspect, unless that is nil, with each bundle that it could read, and for several at once.
// It sends a warning if the list may be incomplete, and for each release that it could not read.
func (c *Client) List(ctx context.Context, location string, options ListOptions, inspect Check) (*ListReport, error) {
	p, err := c.openPlace(location, options.LookFor)
	if err != nil {
		return nil, err
	}
	defer p.store.Close()
	s, err := p.survey(ctx, options.LookFor)
	if err != nil {
		return nil, err
	}
	report := &ListReport{Releases: make([]ListedRelease, len(s.releases)), Complete: s.gap == nil}
	entries := map[*storedRelease]*ListedRelease{}
	for i, r := range s.releases {
		entries[r] = &report.Releases[i]
	}
	m := &measurer{store: p.store}
	err = sweep.Each(ctx, c.streams(), s.releases, func(ctx context.Context, r *storedRelease) error {
		entry := entries[r]
		entry.Release = r.Release
		err := r.unreadable
		if err == nil {
			err = cmp.Or(r.inspect(ctx, inspect), m.measure(ctx, r, entry))
		}
		if (entry.Missing > 0 || oci.IsLost(err)) && r.wasPruned(ctx) {
			*entry = ListedRelease{}
			return nil
		}
		if !oci.IsUnreadable(err) {
			return err
		}
		entry.Error = err.Error()
		c.observe.Send(problem.Warnf("", "%s cannot be read in full: %v", r, err))
		return nil
	})
	if err != nil {
		return nil, err
	}
	report.Releases = slices.DeleteFunc(report.Releases, func(r ListedRelease) bool { return r.Release == bundle.Release{} })
	if s.gap != nil {
		c.observe.Send(problem.Warnf("", "this list may be incomplete: %v. %s", s.gap, whatMayBeMissed).
			WithHint(problem.Hint{To: "look for such a name", Use: "LookFor", Value: "NAME"}))
	}
	return report, nil
}

const whatMayBeMissed = "A release is then missed if everything of its name was copied by an older Waybill or by another program"

func (r *storedRelease) inspect(ctx context.Context, inspect Check) error {
	if inspect == nil {
		return nil
	}
	subject, err := r.listing.ListedSubject(ctx, r.manifest)
	if err != nil {
		return fmt.Errorf("reading its signatures: %w", err)
	}
	return inspect(ctx, (*Subject)(subject))
}

// A measurer adds up the sizes of releases. It reads a manifest once, however many releases share it.
type measurer struct {
	store     oci.Store
	manifests sync.Map
}

func (m *measurer) measure(ctx context.Context, r *storedRelease, entry *ListedRelease) error {
	sizes := sweep.Sizes{}
	sizes.Add(r.manifest)
	defer func() { entry.Size, entry.Bases = sizes.Total(), basesOf(sizes, m.store.Delta()) }()
	for _, part := range r.parts[1:] {
		err := m.add(ctx, sizes, m.store.Repository(part.Repository), part.Digest)
		if errors.Is(err, fs.ErrNotExist) {
			entry.Missing++
		} else if err != nil {
			return err
		}
	}
	return nil
}

func basesOf(blobs sweep.Sizes, delta oci.Delta) (bases []string) {
	for digest := range blobs {
		if omitted, ok := delta[digest]; ok && !slices.Contains(bases, omitted.Base) {
			bases = append(bases, omitted.Base)
		}
	}
	slices.Sort(bases)
	return bases
}

func (m *measurer) add(ctx context.Context, sizes sweep.Sizes, repo oci.Repository, digest v1.Hash) error {
	if _, counted := sizes[digest]; counted {
		return nil
	}
	read := func() (*oci.Manifest, error) { return repo.Manifest(ctx, digest.String()) }
	once, _ := m.manifests.LoadOrStore(oci.Name(repo, digest.String()), sync.OnceValues(read))
	manifest, err := once.(func() (*oci.Manifest, error))()
	if err != nil {
		return err
	}
	sizes.Add(manifest)
	for _, child := range manifest.Manifests {
		if err := m.add(ctx, sizes, repo, child.Digest); err != nil {
			return err
		}
	}
	return nil
}
