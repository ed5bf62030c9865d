package layout

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A union is what a registry would hold after the layouts were mirrored into it in turn.
type union struct {
	layouts []*Layout
	// tags is keyed by repository and tag. merged holds the manifests and configs that were made by merging signatures.
	tags   map[string]map[string]v1.Hash
	merged map[v1.Hash][]byte
}

func newUnion(ctx context.Context, layouts []*Layout) (*union, error) {
	u := &union{layouts: layouts, tags: map[string]map[string]v1.Hash{}, merged: map[v1.Hash][]byte{}}
	for _, l := range layouts {
		if err := u.checkBase(l); err != nil {
			return nil, err
		}
		for _, repository := range l.Repositories() {
			if u.tags[repository] == nil {
				u.tags[repository] = map[string]v1.Hash{}
			}
			tags := l.Tags(repository)
			for _, tag := range slices.Sorted(maps.Keys(tags)) {
				if err := u.add(u.tags[repository], tag, tags[tag].Digest); err != nil {
					return nil, err
				}
			}
		}
	}
	return u, ctx.Err()
}

func (u *union) checkBase(l *Layout) error {
	for _, omitted := range l.delta.Sorted() {
		f, err := u.open(omitted.Digest)
		if err != nil {
			return problem.Refusedf("%s builds on the release %s, and leaves out its blob %s; name that release's archive too",
				l, omitted.Base, omitted.Digest)
		}
		f.Close()
	}
	return nil
}

func (u *union) add(tags map[string]v1.Hash, tag string, digest v1.Hash) error {
	earlier, taken := tags[tag]
	switch {
	case !taken || earlier == digest:
		tags[tag] = digest
		return nil
	case !strings.HasPrefix(tag, "sha256-") || strings.HasSuffix(tag, ".sbom"):
		tags[oci.SuffixedTag(tag, digest)] = digest
		return nil
	}
	there, err := u.manifest(earlier)
	if err != nil {
		return err
	}
	m, err := u.manifest(digest)
	if err != nil {
		return err
	}
	var config oci.Bytes
	if m.MediaType.IsIndex() {
		m, err = oci.ReferrersIndex(slices.Concat(there.Manifests, m.Manifests))
	} else {
		m, config, err = oci.MergeLayers(there, m)
	}
	if err != nil {
		return err
	}
	if config != nil {
		u.merged[artifact.Digest(config)] = config
	}
	tags[tag], u.merged[m.Digest] = m.Digest, m.Raw
	return nil
}

func (u *union) open(digest v1.Hash) (section, error) {
	if content, ok := u.merged[digest]; ok {
		return inMemory(content), nil
	}
	for _, l := range u.layouts {
		if f, err := l.openBlob(digest); !oci.IsAbsent(err) {
			return f, err
		}
	}
	return section{}, fs.ErrNotExist
}

func (u *union) manifest(digest v1.Hash) (*oci.Manifest, error) {
	f, err := u.open(digest)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.manifest(digest)
}
