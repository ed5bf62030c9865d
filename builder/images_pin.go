package builder

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/image"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/render"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// An imageSet is a release's images, as bundle.json records them.
type imageSet struct {
	naming     bundle.Naming
	pinned     []bundle.Image
	fields     []bundle.ImageField
	leftBehind []bundle.Omission
	// byGroup holds the references that the hosts of each node group may run.
	byGroup map[string][]string
}

// findImages finds the images that the objects and host files name.
func findImages(r *resolved, content render.Output) (*image.Found, problem.List) {
	search := image.Search{
		Objects: content.Objects, Groups: content.Groups, Known: declaredImages(r.plan), Carried: r.release.Images,
		Exceptions: r.exceptionsOf, Generated: map[string]string{},
	}
	for _, c := range r.plan.Components {
		search.Expected = append(search.Expected, c.KnownImages...)
	}
	for _, recipe := range content.Recipes {
		maps.Copy(search.Generated, recipe.StandIns)
	}
	return image.Find(search)
}

// pinImages rewrites each image, where it was found, to its name under the image prefix and its digest.
func pinImages(ctx context.Context, p pinner, r *resolved, found *image.Found) (imageSet, problem.List, error) {
	uses := found.Uses()
	entries, problems, err := p.images(ctx, uses)
	if err != nil {
		return imageSet{}, problems, err
	}
	more, err := p.checkSignatures(ctx, r.release.SignedImages, uses, entries)
	problems.Add(more...)
	if err != nil {
		return imageSet{}, problems, err
	}

	naming := bundle.Naming{Prefix: r.plan.Cluster.Value(label.ImagePrefix), Layout: bundle.PathLayout}
	if naming.Prefix != "" {
		naming.Layout = bundle.Layout(r.plan.Cluster.Value(label.ImageLayout))
	}
	set := imageSet{naming: naming, pinned: []bundle.Image{}, leftBehind: found.LeftBehind(), byGroup: map[string][]string{}}
	paths, images := imagePaths(naming.Layout, uses), map[image.Reference]bundle.Image{}
	for i, use := range uses {
		digest, more := platformDigest(r.release, entries[i], use)
		problems.Add(more...)
		pinned := naming.Image(use.Source(), cmp.Or(digest, use.Digest))
		if digest != entries[i].Digest {
			pinned.Index = entries[i].Digest
		}
		if path := paths[use.Repository]; path != pinned.Path {
			pinned.Path, pinned.Reference = path, naming.Prefix+path+strings.TrimPrefix(pinned.Reference, naming.Prefix+pinned.Path)
		}
		images[use.Reference] = pinned
		set.add(pinned, use)
	}
	problems.Add(checkCollisions(r.release.Name.Value, naming.Prefix, uses, paths)...)
	set.fields, more = found.Rewrite(images, naming)
	return set, append(problems, more...), nil
}

// imagePaths returns each repository's path under the image prefix. If an object splits a name over three fields, the flat
// layout keeps two elements of its path, since the first field holds the prefix and the others must not be empty.
func imagePaths(layout bundle.Layout, uses []*image.Use) map[string]string {
	paths := map[string]string{}
	for _, use := range uses {
		path := layout.Path(use.Repository)
		if elements := strings.Split(use.Repository, "/"); layout == bundle.FlatLayout && use.Parts > 2 {
			path = strings.Join(elements[len(elements)-use.Parts+1:], "/")
		}
		if len(path) > len(paths[use.Repository]) {
			paths[use.Repository] = path
		}
	}
	return paths
}

// add lists an image only once, even if one object names it by tag and another by digest.
func (s *imageSet) add(pinned bundle.Image, use *image.Use) {
	i := slices.IndexFunc(s.pinned, func(other bundle.Image) bool {
		return other.Reference == pinned.Reference && other.Source == pinned.Source
	})
	if i < 0 {
		i, s.pinned = len(s.pinned), append(s.pinned, pinned)
	}
	s.pinned[i].UsedBy = append(s.pinned[i].UsedBy, use.UsedBy...)
	s.pinned[i].ByTag = s.pinned[i].ByTag || use.ByTag
	for _, group := range use.Groups {
		if !slices.Contains(s.byGroup[group], pinned.Reference) {
			s.byGroup[group] = append(s.byGroup[group], pinned.Reference)
		}
	}
}

// declaredImages returns the components' images, each with the origin of the label that names it.
func declaredImages(plan *resolve.Plan) []yamlfile.Text {
	var known []yamlfile.Text
	for _, c := range plan.Components {
		for _, key := range slices.Sorted(maps.Keys(c.Images)) {
			for _, group := range append([]resolve.Group{plan.Cluster}, plan.Groups...) {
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

// platformDigest returns the digest to pin. That is the platform's own if the release has exactly one, and otherwise the index's.
func platformDigest(r *release.Release, entry lock.Image, use *image.Use) (string, problem.List) {
	digest := entry.Digest
	var problems problem.List
	for _, platform := range r.Platforms {
		own := digestFor(platform.Value, entry.Platforms)
		switch {
		case len(entry.Platforms) == 0:
		case own == "":
			has := strings.Join(slices.Sorted(maps.Keys(entry.Platforms)), ", ")
			problems.Add(problem.Errorf(platform.Origin, "the image %s has no %s; it has %s", use, platform.Value, has).
				WithFix("choose another tag, or change `platforms`"))
		case len(r.SortedPlatforms()) == 1:
			digest = own
		}
	}
	return digest, problems
}

// digestFor returns a platform's digest. Like container runtimes, it treats a platform and its default variant as the same.
func digestFor(platform string, digests map[string]string) string {
	variant := map[string]string{"linux/arm64": "/v8", "linux/arm": "/v7", "linux/amd64": "/v1"}
	for base, suffix := range variant {
		if platform == base || platform == base+suffix {
			return cmp.Or(digests[platform], digests[base], digests[base+suffix])
		}
	}
	return digests[platform]
}

// checkCollisions reports images that would share a repository in a mirror, with each other or with the release of that name.
func checkCollisions(name, prefix string, uses []*image.Use, paths map[string]string) (problems problem.List) {
	owners := map[string]string{name: "the release's chart", name + "-bundle": "the release's bundle"}
	for _, use := range uses {
		path := paths[use.Repository]
		if other, taken := owners[path]; taken && other != use.Repository {
			problems.Add(problem.Errorf(use.Origin, "%s and %s would both be %s%s", use.Repository, other, prefix, path).
				WithFix("set %s=path, which keeps upstream paths", label.ImageLayout))
		}
		owners[path] = use.Repository
	}
	return problems
}

// unmatchedEntries reports each entry of `imagePaths`, and of a component's `images`, that matches nothing.
func unmatchedEntries(r *resolved, objects []*object.Object, found *image.Found) (problems problem.List) {
	unmatchedPath := func(entry release.ImagePath) problem.Problem {
		return problem.Errorf(entry.Origin, "no %s has an image's name at %s", entry.Kind, entry.Path).
			WithFix("correct the kind or the path, or remove this entry of `imagePaths`")
	}
	for _, c := range r.plan.Components {
		for _, entry := range c.KnownImages {
			if !found.MatchesImage(entry.Value) {
				problems.Add(problem.Errorf(entry.Origin, "no object or host file names %s, which `images` lists for %s", entry.Value,
					c.Name).WithFix("correct or remove the entry; to carry an image that nothing names, " +
					"list it with its tag under the release's own `images`"))
			}
		}
		for _, entry := range c.ImagePaths {
			if c.Source != component.Builtin && !found.MatchesPath(entry) {
				problems.Add(unmatchedPath(entry))
			}
		}
	}
	off := slices.IndexFunc(r.plan.Catalogue.Components, func(c *component.Component) bool {
		return c.Source != component.Builtin && !r.plan.On[c.Name]
	})
	for _, entry := range r.release.ImagePaths {
		p := unmatchedPath(entry)
		if off >= 0 && !slices.ContainsFunc(objects, func(o *object.Object) bool { return o.Kind() == entry.Kind }) {
			p = problem.Warnf(p.Origin, "%s, unless in a component that is off, such as %s",
				p.Message, r.plan.Catalogue.Components[off].Name).
				WithFix("move this entry of `imagePaths` to the component that it is for, or correct it")
		}
		if !found.MatchesPath(entry) {
			problems.Add(p)
		}
	}
	return problems
}

// renderedAll reports whether each of the release's own components has an object or a host file.
func renderedAll(plan *resolve.Plan, content render.Output) bool {
	names := contributors(content)
	return !slices.ContainsFunc(plan.Components, func(c *component.Component) bool {
		return c.Source != component.Builtin && !slices.Contains(names, c.Name)
	})
}
