package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/image"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// pinImages finds the images in the final content, and rewrites each to its name under the prefix, with its digest.
func (j *job) pinImages(ctx context.Context) error {
	search := image.Search{
		Objects: j.content.Objects, Groups: j.content.Groups, Known: j.declaredImages(), Carried: j.release.Images, Exceptions: j.exceptionsOf,
	}
	for _, c := range j.plan.Components {
		search.Expected = append(search.Expected, c.KnownImages...)
	}
	search.Generated = map[string]string{}
	for _, recipe := range j.content.Recipes {
		maps.Copy(search.Generated, recipe.StandIns)
	}
	found, problems := image.Find(search)
	j.checkImageEntries(found)
	j.problems.Add(problems...)
	uses := found.Uses()
	entries, err := j.lookUp(ctx, uses)
	if err != nil {
		return err
	}
	if err := j.checkSignatures(ctx, uses, entries); err != nil {
		return err
	}
	naming := bundle.Naming{Prefix: j.plan.Cluster.Value(label.ImagePrefix), Layout: bundle.PathLayout}
	if naming.Prefix != "" {
		naming.Layout = bundle.Layout(j.plan.Cluster.Value(label.ImageLayout))
	}
	j.built.Metadata.Naming, j.built.Metadata.Images, j.groupImages = naming, []bundle.Image{}, map[string][]string{}
	paths, images := imagePaths(naming.Layout, uses), map[image.Reference]bundle.Image{}
	for i, use := range uses {
		digest := j.pick(entries[i], use)
		pinned := naming.Image(use.Source(), cmp.Or(digest, use.Digest))
		if digest != entries[i].Digest {
			pinned.Index = entries[i].Digest
		}
		if path := paths[use.Repository]; path != pinned.Path {
			pinned.Path, pinned.Reference = path, naming.Prefix+path+strings.TrimPrefix(pinned.Reference, naming.Prefix+pinned.Path)
		}
		images[use.Reference] = pinned
		j.addImage(pinned, use)
	}
	j.checkImageNames(uses, paths)
	j.built.Metadata.LeftBehind = found.LeftBehind()
	j.built.Metadata.ImageFields, problems = found.Rewrite(images, naming)
	j.problems.Add(problems...)
	return nil
}

// imagePaths returns each repository's path under a prefix. One that is spelt in three fields
// keeps two elements in the flat layout, since the first field holds the prefix and no other may be empty.
func imagePaths(layout bundle.Layout, uses []*image.Use) map[string]string {
	paths := map[string]string{}
	for _, use := range uses {
		path := layout.Path(use.Repository)
		if elements := strings.Split(use.Repository, "/"); layout == bundle.FlatLayout && use.Pieces > 2 {
			path = strings.Join(elements[len(elements)-use.Pieces+1:], "/")
		}
		if len(path) > len(paths[use.Repository]) {
			paths[use.Repository] = path
		}
	}
	return paths
}

// addImage lists an image once, though one place may name it by tag and another by the same digest.
func (j *job) addImage(pinned bundle.Image, use *image.Use) {
	i := slices.IndexFunc(j.built.Metadata.Images, func(other bundle.Image) bool {
		return other.Reference == pinned.Reference && other.Source == pinned.Source
	})
	if i < 0 {
		i, j.built.Metadata.Images = len(j.built.Metadata.Images), append(j.built.Metadata.Images, pinned)
	}
	j.built.Metadata.Images[i].UsedBy = append(j.built.Metadata.Images[i].UsedBy, use.UsedBy...)
	j.built.Metadata.Images[i].ByTag = j.built.Metadata.Images[i].ByTag || use.ByTag
	for _, group := range use.Groups {
		if !slices.Contains(j.groupImages[group], pinned.Reference) {
			j.groupImages[group] = append(j.groupImages[group], pinned.Reference)
		}
	}
}

// declaredImages returns the components' images, each with the origin of the label that names it.
func (j *job) declaredImages() []yamlfile.Text {
	var known []yamlfile.Text
	for _, c := range j.plan.Components {
		for _, key := range slices.Sorted(maps.Keys(c.Images)) {
			for _, group := range append([]resolve.Group{j.plan.Cluster}, j.plan.Groups...) {
				origin := c.Origin
				for _, name := range c.Images[key].Names() {
					if _, isVariable := group.Kubernetes.Variable(name); isVariable {
						name = label.KubeTag
					}
					if group.Origin(name) != resolve.DefaultOrigin {
						origin = group.Origin(name)
					}
				}
				known = append(known, yamlfile.Text{Value: c.Images[key].Eval(group), Origin: origin})
			}
		}
	}
	return known
}

// lookUp returns each image's entry in the lock, resolving those that it lacks all at once. An entry may stay empty.
func (j *job) lookUp(ctx context.Context, uses []*image.Use) ([]lock.Image, error) {
	entries, errs := make([]lock.Image, len(uses)), make([]error, len(uses))
	var resolving sync.WaitGroup
	for i, use := range uses {
		entry, ok := j.lock.Images.Get(use.String())
		switch {
		case j.pinning == Unpinned:
		case ok && j.pinning != update, j.pinning == asFarAsLocked:
			entries[i] = entry
		case j.pinning == Locked:
			p := j.notLocked("the image " + use.String() + " (" + strings.TrimSuffix(use.Origin+": "+use.Where, ": ") + ")")
			if !use.IsCertain {
				p.Fix += ", or leave it behind with " + ignoring(use)
			}
			j.problems.Add(p)
		default:
			resolving.Go(func() {
				if entries[i], errs[i] = j.builder.source.image(ctx, use.String()); errs[i] == nil {
					j.lock.PutImage(entries[i])
				}
			})
		}
	}
	resolving.Wait()
	var failed []error
	for i, err := range errs {
		use, where := uses[i], cmp.Or(uses[i].Where, "`images`")
		fix := "correct its name or tag, or read images from a mirror that has it with --images-from"
		if use.Where != "" {
			fix += "; or, if nothing pulls it or the site has it, leave it behind with " + ignoring(use)
		}
		_, isUnknownHost := errors.AsType[*net.DNSError](err)
		switch {
		case err == nil:
		case errors.Is(err, fs.ErrNotExist):
			j.problems.Add(problem.Errorf(use.Origin, "the image %s, for %s, does not exist: %v", use, where, err).WithFix("%s", fix))
		// Public registries deny a repository that does not exist.
		case !use.IsCertain && (isUnknownHost || errors.Is(err, fs.ErrPermission)):
			j.problems.Add(problem.Errorf(use.Origin, "the image %s, for %s, cannot be resolved: %v", use, where, err).WithFix("%s", fix))
		case !use.IsCertain:
			failed = append(failed, fmt.Errorf("resolving %s, for %s: %w; %s", use, where, err, fix))
		default:
			failed = append(failed, fmt.Errorf("resolving %s, for %s: %w", use, where, err))
		}
	}
	if len(failed) > 1 {
		return nil, fmt.Errorf("%w (and %d more images); with no route to their registries, pass --images-from or --unpinned",
			failed[0], len(failed)-1)
	}
	return entries, errors.Join(failed...)
}

func ignoring(use *image.Use) string { return "`ignoreImages: [" + use.String() + "]`" }

// pick returns the digest to pin: with exactly one platform that platform's own, and else the index's.
func (j *job) pick(entry lock.Image, use *image.Use) string {
	digest := entry.Digest
	for _, platform := range j.release.Platforms {
		own := digestFor(platform.Value, entry.Platforms)
		switch {
		case len(entry.Platforms) == 0:
		case own == "":
			has := strings.Join(slices.Sorted(maps.Keys(entry.Platforms)), ", ")
			j.problems.Add(problem.Errorf(platform.Origin, "the image %s has no %s; it has %s", use, platform.Value, has).
				WithFix("choose another tag, or change `platforms`"))
		case len(j.platforms()) == 1:
			digest = own
		}
	}
	return digest
}

// digestFor also takes a platform's default variant, as runtimes do.
func digestFor(platform string, digests map[string]string) string {
	variant := map[string]string{"linux/arm64": "/v8", "linux/arm": "/v7", "linux/amd64": "/v1"}
	for base, suffix := range variant {
		if platform == base || platform == base+suffix {
			return cmp.Or(digests[platform], digests[base], digests[base+suffix])
		}
	}
	return digests[platform]
}

// platforms returns the release's platforms, sorted.
func (j *job) platforms() []string {
	var platforms []string
	for _, platform := range j.release.Platforms {
		platforms = append(platforms, platform.Value)
	}
	slices.Sort(platforms)
	return slices.Compact(platforms)
}

// checkImageNames reports two things that would share a repository in a mirror.
func (j *job) checkImageNames(uses []*image.Use, paths map[string]string) {
	name := j.release.Name.Value
	owners := map[string]string{name: "the release's chart", name + "-bundle": "the release's bundle"}
	for _, use := range uses {
		path := paths[use.Repository]
		if other, taken := owners[path]; taken && other != use.Repository {
			j.problems.Add(problem.Errorf(use.Origin, "%s and %s would both be %s%s", use.Repository, other, j.built.Metadata.Naming.Prefix, path).
				WithFix("set %s=path, which keeps upstream paths", label.ImageLayout))
		}
		owners[path] = use.Repository
	}
}
