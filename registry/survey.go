package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/internal/runlog"
	"github.com/waybill-dev/waybill/registry/internal/sweep"
)

// surveyors is how many releases, records or repositories are read at once. It bounds the memory for unpacked bundles.
const surveyors = 8

// A place is a whole location that may hold many releases: a registry's prefix, a folder or an archive.
type place struct {
	client *Client
	store  oci.Store
	// local is nil for a registry, and the other three are empty for a folder or an archive.
	local        *layout.Layout
	host, prefix string
	log          *runlog.Log
	// parts caches the parts of each release, by its repository and digest.
	parts sync.Map
}

func (c *Client) openPlace(location string, names []string) (*place, error) {
	for _, name := range names {
		if !artifact.IsRepository(name) || strings.Contains(name, "/") {
			return nil, problem.BadInputf("%q is not a release's name, such as platform", name)
		}
	}
	if strings.HasPrefix(location, scheme) {
		host, prefix, err := parsePrefix(location)
		if err != nil {
			return nil, problem.BadInputf("%w", err)
		}
		return c.registryPlace(host, prefix), nil
	}
	p := parseLocal(location)
	if p.name != "" || p.digest != "" {
		return nil, problem.BadInputf("%s names one release; give only the folder or the archive, %s", location, p.path)
	}
	l, err := p.open(c.observe)
	if err != nil {
		return nil, err
	}
	return &place{client: c, store: l, local: l}, nil
}

func (c *Client) registryPlace(host, prefix string) *place {
	store := c.remote.Store(host, prefix)
	return &place{client: c, store: store, host: host, prefix: prefix, log: runlog.Open(store, c.observe)}
}

// A survey is what a place held at one moment.
type survey struct {
	// releases are in order of name, and then from the oldest version to the newest.
	releases []*storedRelease
	runs     []*runlog.Run
	// record joins the records of the runs, and pending those of the live ones.
	record, pending runlog.Record
	// catalogue holds the full names of the registry's repositories.
	catalogue []string
	// gap says why releases of other names may exist. It is nil if there are none.
	gap error
	// unreadLog is why the log could not be read in full. Some registries refuse to list a repository that does not exist.
	unreadLog error
}

// A storedRelease is a bundle with a tag.
type storedRelease struct {
	bundle.Release
	repository string
	listing    oci.Listing
	manifest   *oci.Manifest
	tags       []string
	// semantic is nil for a version that is not a semantic one.
	semantic *semver.Version
	// parts lists the bundle, the chart, the images and the files. If the bundle is unreadable, it lists only the bundle.
	parts      []runlog.Entry
	unreadable error
}

func (r *storedRelease) String() string { return r.Name + ":" + r.Version }

// isMirrored reports whether the bundle has the name that a mirror gives it. Otherwise another program has copied it there.
func (r *storedRelease) isMirrored() bool {
	return r.repository == r.Name+bundleSuffix && slices.Contains(r.tags, r.Version)
}

// wasPruned reports whether the release has lost its tags since it was found. A prune removes those before any part,
// so a release that lacks a part is damaged only if it still has one of them.
func (r *storedRelease) wasPruned(ctx context.Context) bool {
	return !slices.ContainsFunc(r.tags, func(tag string) bool {
		_, err := r.listing.Manifest(ctx, tag)
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// survey finds the releases of the names given, of those in the log, and of those in the catalogue.
func (p *place) survey(ctx context.Context, names []string) (*survey, error) {
	s := &survey{}
	if p.local != nil {
		return s, p.addReleases(ctx, s, namesUnder("", p.local.Repositories()))
	}
	s.unreadLog = p.readLog(ctx, s)
	if s.unreadLog != nil && !oci.IsUnreadable(s.unreadLog) {
		return nil, s.unreadLog
	}
	if err := p.findReleases(ctx, s, names); err != nil {
		return nil, err
	}
	switch {
	case len(s.releases) > 0:
	case s.unreadLog != nil && s.gap != nil:
		return nil, s.unreadLog // this login may read nothing at all
	case strings.HasSuffix(p.prefix, bundleSuffix):
		return nil, problem.BadInputf("%s holds no release; if it is a bundle's repository, leave out /%s", p.store, path.Base(p.prefix))
	default:
		p.noteInnerPrefix(s)
	}
	return s, nil
}

// noteInnerPrefix helps someone who has named only a part of the prefix, such as the host.
func (p *place) noteInnerPrefix(s *survey) {
	for _, repository := range s.catalogue {
		if strings.HasPrefix("/"+repository, path.Join("/", p.prefix)) && path.Base(repository) == runlog.Repository &&
			path.Dir(repository) != cmp.Or(p.prefix, ".") {
			other := scheme + path.Join(p.host, path.Dir(repository))
			p.client.observe.Send(problem.Notef("", "releases were mirrored to another prefix, %s", other))
			return
		}
	}
}

// readLog lists the runs again if a prune has replaced some of them with its own record meanwhile.
func (p *place) readLog(ctx context.Context, s *survey) error {
	const attempts = 3
	for range attempts {
		runs, err := p.log.Runs(ctx)
		if err != nil {
			return err
		}
		if whole, err := p.readRecords(ctx, s, runs); whole || err != nil {
			return err
		}
	}
	return nil
}

func (p *place) readRecords(ctx context.Context, s *survey, runs []*runlog.Run) (whole bool, err error) {
	var (
		mu           sync.Mutex
		all, pending []runlog.Record
	)
	err = sweep.Each(ctx, p.client.streams(), runs, func(ctx context.Context, run *runlog.Run) error {
		record, err := p.log.Read(ctx, run)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, record)
		if run.Live && run.Kind == runlog.Mirror {
			pending = append(pending, record)
		}
		return err
	})
	s.runs, s.record, s.pending = runs, runlog.Merge(all...), runlog.Merge(pending...)
	return len(all) == len(runs), err
}

// findReleases reads the catalogue after the known releases, so that it must show their repositories unless it hides some.
func (p *place) findReleases(ctx context.Context, s *survey, names []string) error {
	names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, s.record.Names))))
	if err := p.addReleases(ctx, s, names); err != nil {
		return err
	}
	catalogue, err := p.client.remote.Catalogue(ctx, p.host)
	if err != nil {
		s.gap = fmt.Errorf("the registry's catalogue is closed (%v)", err) //nolint:errorlint // its kind and hints are not the caller's
		return ctx.Err()
	}
	s.catalogue = slices.Sorted(slices.Values(catalogue))
	s.gap = p.checkCatalogue(s)
	others := slices.DeleteFunc(namesUnder(p.prefix, s.catalogue), func(name string) bool { return slices.Contains(names, name) })
	return p.addReleases(ctx, s, others)
}

func (p *place) checkCatalogue(s *survey) error {
	var known []string
	for _, r := range s.releases {
		known = append(known, r.repository)
	}
	if len(s.runs) > 0 {
		known = append(known, runlog.Repository)
	}
	for _, repository := range known {
		if _, listed := slices.BinarySearch(s.catalogue, path.Join(p.prefix, repository)); !listed {
			return fmt.Errorf("the registry's catalogue leaves out repositories, such as %s", path.Join(p.prefix, repository))
		}
	}
	if !slices.ContainsFunc(s.catalogue, func(name string) bool { return p.prefix == "" || strings.HasPrefix(name, p.prefix+"/") }) {
		return errors.New("the registry's catalogue shows this login no repository under the prefix")
	}
	return nil
}

// namesUnder returns the names of the releases that a prefix may hold, given the full names of repositories.
func namesUnder(prefix string, repositories []string) (names []string) {
	for _, repository := range repositories {
		dir, last := path.Split(repository)
		name, ok := strings.CutSuffix(last, bundleSuffix)
		if ok && strings.TrimSuffix(dir, "/") == prefix && artifact.IsRepository(repository) {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

func (p *place) addReleases(ctx context.Context, s *survey, names []string) error {
	var (
		mu    sync.Mutex
		found []*storedRelease
	)
	err := sweep.Each(ctx, surveyors, names, func(ctx context.Context, name string) error {
		releases, err := p.findBundles(ctx, name+bundleSuffix)
		mu.Lock()
		defer mu.Unlock()
		found = append(found, releases...)
		return err
	})
	if err != nil {
		return err
	}
	err = sweep.Each(ctx, surveyors, found, p.readParts)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(r *storedRelease) bool { return oci.IsLost(r.unreadable) && r.wasPruned(ctx) })
	s.releases = append(s.releases, found...)
	slices.SortFunc(s.releases, func(a, b *storedRelease) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), compareVersions(a.semantic, b.semantic), cmp.Compare(a.Version, b.Version),
			cmp.Compare(a.repository, b.repository), cmp.Compare(a.Digest, b.Digest))
	})
	return nil
}

// compareVersions puts the versions that are not semantic ones first.
func compareVersions(a, b *semver.Version) int {
	switch {
	case a != nil && b != nil:
		return a.Compare(b)
	case a == b:
		return 0
	case a == nil:
		return -1
	}
	return 1
}

// findBundles returns each bundle that has a tag in a repository. An image's name may end in -bundle too.
func (p *place) findBundles(ctx context.Context, repository string) (releases []*storedRelease, err error) {
	repo := p.store.Repository(repository)
	tags, err := oci.AllTags(ctx, repo)
	if err != nil {
		return nil, fmt.Errorf("listing the releases in %s: %w", repo, err)
	}
	var (
		listing  = oci.NewListing(repo, tags)
		mu       sync.Mutex
		byDigest = map[string]*storedRelease{}
	)
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		return strings.HasPrefix(tag, "sha256-") || strings.HasPrefix(tag, "keep-") || !artifact.IsTag(tag)
	})
	err = sweep.Each(ctx, surveyors, tags, func(ctx context.Context, tag string) error {
		r, err := readBundleManifest(ctx, repository, listing, tag)
		if r == nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		key := cmp.Or(r.Digest, tag)
		if byDigest[key] == nil {
			byDigest[key], releases = r, append(releases, r)
		}
		byDigest[key].tags = append(byDigest[key].tags, tag)
		return nil
	})
	return releases, err
}

// readBundleManifest returns nil if a reference names no bundle.
func readBundleManifest(ctx context.Context, repository string, listing oci.Listing, reference string) (*storedRelease, error) {
	r := &storedRelease{repository: repository, listing: listing}
	m, err := listing.Manifest(ctx, reference)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, problem.ErrBadInput):
		return nil, nil
	case oci.IsUnreadable(err):
		r.Name, r.Version, r.unreadable = strings.TrimSuffix(repository, bundleSuffix), reference, err
		return r, nil
	case err != nil || m.Annotations[artifact.FormatAnnotation] == "":
		return nil, err
	}
	r.manifest, r.Digest = m, m.Digest.String()
	r.Name, r.Version = m.Annotations[artifact.TitleAnnotation], m.Annotations[artifact.VersionAnnotation]
	r.semantic, _ = semver.NewVersion(r.Version) // any other version has no order
	return r, nil
}

func (p *place) readParts(ctx context.Context, r *storedRelease) error {
	key := r.repository + "@" + r.Digest
	if parts, ok := p.parts.Load(key); ok || r.manifest == nil {
		r.parts, _ = parts.([]runlog.Entry)
		return nil
	}
	r.parts = []runlog.Entry{{Repository: r.repository, Tag: r.Version, Digest: r.manifest.Digest}}
	release, err := p.client.read(ctx, p.store, r.repository, r.Digest, nil)
	if oci.IsUnreadable(err) {
		r.unreadable = err
		return nil
	}
	if err != nil {
		return err
	}
	// A draft has a chart, but its images have no digests.
	isDraft := release.Bundle.Unpinned
	release.Bundle.Unpinned = false
	artifacts, err := release.artifacts(!isDraft)
	if err != nil {
		return err
	}
	for _, a := range artifacts[1:] {
		r.parts = append(r.parts, runlog.Entry{Repository: a.Path, Tag: a.Tag, Digest: a.Digest})
	}
	p.parts.Store(key, r.parts)
	return nil
}
