package image

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A Search holds a release's final content, and the images that its components declare.
type Search struct {
	Objects []*object.Object
	Groups  []*host.Group
	// Known images are rewritten wherever they appear. Carried images also count as used, even if they appear nowhere.
	Known, Carried []yamlfile.Text
	// Expected images are treated as Known. An entry may have wildcards, and one without a tag matches every tag.
	Expected []yamlfile.Text
	// Generated holds a stand-in for each value that is generated at the site, keyed by the value's marker.
	Generated map[string]string
	// Exceptions returns the exceptions that apply to a component.
	Exceptions func(component string) release.Exceptions
}

// A Use is an image, with everything that uses it.
type Use struct {
	Reference
	// Origin is where the image is declared, or else where it first appears.
	Origin string
	UsedBy []string
	// Where names the first object or file that holds it, with the field. It is empty for an image that is only carried.
	Where string
	// Groups holds the node groups whose hosts may run it.
	Groups []string
	// ByTag is true if the image is written somewhere in a form that has no room for a digest.
	ByTag bool
	// IsCertain is true if the image is a container's or is declared. Otherwise it may be text that only looks like an image.
	IsCertain bool
	// Parts is the largest number of fields that make up its repository.
	Parts int
}

// A target is an object or a host file that is searched.
type target struct {
	object *object.Object
	file   *host.File
	// content holds the file's text.
	content *yaml.Node

	component, name, origin string
	groups                  []string
	exceptions              release.Exceptions
	candidates              []*candidate
}

func (p *target) user() string { return p.component + ": " + p.name }

// where names the target, and the candidate's field in it.
func (p *target) where(c *candidate) string {
	if field := c.field(); field != "" {
		return p.name + " at " + field
	}
	return p.name
}

func (c *candidate) field() string { return strings.TrimSuffix(c.at.String(), " > ") }

// An occurrence is a candidate that is to be rewritten.
type occurrence struct {
	*candidate
	target *target
	image  Reference
	// spans holds the position of each of the candidate's parts.
	spans []span
}

// Found is the result of a search.
type Found struct {
	search    Search
	scanner   *scanner
	targets   []*target
	uses      map[Reference]*Use
	spellings map[string]Reference
	patterns  map[string]pattern
	// listed holds the images that an entry of `images` names with their tag.
	listed []Reference
	// seen holds every image that appears anywhere, even if it is ignored.
	seen        map[Reference]bool
	claimed     map[*yaml.Node][]span
	occurrences []occurrence
	omissions   []bundle.Omission
	problems    problem.List
}

// Find returns the images in a release. It first finds the names that are recognisable as images, and then every other mention of those
// and of the declared images.
func Find(search Search) (*Found, problem.List) {
	f := &Found{
		search: search, uses: map[Reference]*Use{}, spellings: map[string]Reference{},
		patterns: map[string]pattern{}, seen: map[Reference]bool{}, claimed: map[*yaml.Node][]span{},
	}
	f.declare()
	f.scan()
	for form := split; form <= mention; form++ {
		for _, p := range f.targets {
			for _, c := range p.candidates {
				if c.form == form {
					f.classify(p, c)
				}
			}
		}
	}
	return f, f.problems.Unique()
}

func (f *Found) declare() {
	for _, known := range f.search.Known {
		// One that does not parse is reported where it is used.
		if r, err := Parse(known.Value); err == nil {
			f.register(r, known.Origin)
			f.uses[r].IsCertain = true
		}
	}
	for _, expected := range f.search.Expected {
		if p := f.pattern(expected.Value); p.wildcard != nil || (p.exact.Repository != "" && isBare(p.text)) {
			continue
		}
		if r, ok := f.parse(expected.Value, expected.Origin, "images"); ok {
			f.listed = append(f.listed, r)
		}
	}
	for _, carried := range f.search.Carried {
		if r, ok := f.parse(carried.Value, carried.Origin, "images"); ok {
			f.listed = append(f.listed, r)
			f.uses[r].add("images", f.groupsWithRole(release.Worker))
			f.uses[r].IsCertain = true
		}
	}
}

func (f *Found) scan() {
	f.scanner = &scanner{keys: map[string]*key{}, matched: map[release.ImagePath]bool{}}
	for _, o := range f.search.Objects {
		p := &target{object: o, component: o.Component, name: o.String(), origin: o.Origin, exceptions: f.search.Exceptions(o.Component)}
		p.candidates = f.scanner.scanObject(o, p.exceptions.ImagePaths, f.search.Generated)
		f.targets = append(f.targets, p)
		f.checkChart(p)
	}
	for _, group := range f.search.Groups {
		for _, file := range group.Files {
			p := &target{
				file: file, content: yamlfile.NewText(file.Content), component: file.Component, name: file.Path, origin: file.Origin,
				groups: []string{group.Name}, exceptions: f.search.Exceptions(file.Component),
			}
			if from := file.FromImage; from != nil {
				// The file cannot be installed without its image, so ignoreImages does not apply.
				p.content.Value, p.exceptions = from.Image, release.Exceptions{}
				name := &text{value: from.Image, field: &field{node: p.content}}
				p.candidates = []*candidate{{form: whole, name: from.Image, parts: []*text{name}}}
			} else {
				p.candidates = f.scanner.scanFile(file.Path, p.content, file.IsData(), p.exceptions.ImagePaths)
			}
			f.targets = append(f.targets, p)
		}
	}
}

// classify decides whether a candidate is carried, left behind, ignored or reported.
func (f *Found) classify(p *target, c *candidate) {
	if c.form == mention && !f.isExpected(c.name) {
		return
	}
	r, err := Parse(c.name)
	if c.form == untagged {
		r.Tag = ""
	}
	o := occurrence{candidate: c, target: p, image: r}
	isLocated, isFree := f.claim(&o)
	if !isFree {
		return
	}
	f.seen[r] = true
	isIgnored := slices.ContainsFunc(p.exceptions.IgnoreImages, func(entry string) bool { return f.pattern(entry).matches(c.name, r) })
	listedTags := f.listedTags(c, r, isIgnored)
	isGenerated := slices.ContainsFunc(c.parts, func(part *text) bool { return part.field.generated })
	switch {
	case isLocated && !isGenerated && len(listedTags) > 0:
		o.candidate = &candidate{form: untagged, parts: c.parts, at: c.at}
		for _, listed := range listedTags {
			o.image, f.seen[listed] = listed, true
			f.use(o)
		}
	case c.form == untagged && !c.isCertain:
	case isIgnored && err != nil:
		f.leaveBehind("image", c.name, p)
	case isIgnored:
		f.leaveBehind("image", r.String(), p)
	case err != nil:
		f.parse(c.name, p.origin, p.where(c))
	case c.form == untagged:
		f.problems.Add(problem.Warnf(p.origin, "%s names the repository %s and no tag, so nothing of it is carried", p.where(c), c.name).
			WithFix("set the tag, list the tags that the program pulls under `images`, or leave it behind with `ignoreImages`"))
	case isGenerated:
		f.problems.Add(problem.Errorf(p.origin,
			"%s names the image %s in a value that is generated at the site, where it cannot be rewritten",
			p.where(c), c.name).
			WithFix("give the chart an existing Secret; or list the image under `ignoreImages`, and carry it with `images`"))
	case !isLocated:
		f.problems.Add(problem.Errorf(p.origin, "%s holds the image %s in a form that cannot be rewritten", p.where(c), c.name).
			WithFix("write it as plain text, or leave it behind with `ignoreImages`"))
	default:
		f.use(o)
	}
}

// listedTags returns the entries of `images` that a program may pull when it adds a tag to this name, or extends its tag. A name that
// could already be complete is considered only if it is also under `ignoreImages`.
func (f *Found) listedTags(c *candidate, r Reference, isIgnored bool) []Reference {
	hasNoTag := isBare(c.name) && !c.isContainer
	if c.form != untagged && (!isIgnored || (c.form != split && !hasNoTag)) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.listed), func(listed Reference) bool {
		return listed.Repository != r.Repository || listed.Tag == "" ||
			(!hasNoTag && (r.Tag == "" || !strings.HasPrefix(listed.Tag, r.Tag)))
	})
}

// isExpected reports whether a word names an image that is known, or that a component's `images` covers.
func (f *Found) isExpected(word string) bool {
	if _, known := f.spellings[word]; known || len(f.search.Expected) == 0 || isBare(word) || portPattern.MatchString(word) {
		return known
	}
	r, err := Parse(word)
	return err == nil && slices.ContainsFunc(f.search.Expected, func(entry yamlfile.Text) bool {
		return f.pattern(entry.Value).matches(word, r)
	})
}

// claim reserves the bytes of an occurrence, unless an earlier occurrence has reserved them. Split names may share bytes.
func (f *Found) claim(o *occurrence) (isLocated, isFree bool) {
	parts := o.parts
	if o.digest != nil {
		parts = append(slices.Clone(parts), o.digest)
	}
	for _, part := range parts {
		s, ok := part.span()
		if !ok {
			return false, true
		}
		if o.form >= whole && slices.ContainsFunc(f.claimed[s.node], s.overlaps) {
			return true, false
		}
		o.spans, f.claimed[s.node] = append(o.spans, s), append(f.claimed[s.node], s)
	}
	return true, true
}

func (f *Found) use(o occurrence) {
	p := o.target
	if p.groups == nil {
		p.groups = f.groupsThatRun(p.object)
	}
	f.register(o.image, p.origin)
	u := f.uses[o.image]
	u.add(p.user(), p.groups)
	u.Where, u.Parts = cmp.Or(u.Where, p.where(o.candidate)), max(u.Parts, len(o.parts))
	u.IsCertain = u.IsCertain || o.isContainer
	u.ByTag = u.ByTag || (o.form < whole && o.digest == nil && o.image.Tag != "")
	f.occurrences = append(f.occurrences, o)
}

func (u *Use) add(user string, groups []string) {
	u.UsedBy, u.Groups = append(u.UsedBy, user), append(u.Groups, groups...)
}

func (f *Found) leaveBehind(kind, name string, p *target) {
	f.omissions = append(f.omissions, bundle.Omission{Kind: kind, Name: name, UsedBy: []string{p.user()}})
}

func (f *Found) pattern(text string) pattern {
	if _, ok := f.patterns[text]; !ok {
		f.patterns[text] = newPattern(text)
	}
	return f.patterns[text]
}

func (f *Found) register(r Reference, origin string) {
	if f.uses[r] == nil {
		f.uses[r] = &Use{Reference: r, Origin: origin}
		for _, spelling := range r.spellings() {
			f.spellings[spelling] = r
		}
	}
}

func (f *Found) parse(text, origin, where string) (Reference, bool) {
	r, err := Parse(strings.TrimSpace(text))
	if err != nil {
		f.problems.Add(problem.Errorf(origin, "%s: %q is not an image's name: %v", where, text, err).
			WithFix("write it like registry.example.com/team/app:1.2, or list it under `ignoreImages`"))
		return r, false
	}
	f.register(r, origin)
	return r, true
}

// Uses returns the images that something uses, by name.
func (f *Found) Uses() []*Use {
	uses := slices.DeleteFunc(slices.Collect(maps.Values(f.uses)), func(u *Use) bool { return u.UsedBy == nil })
	for _, u := range uses {
		slices.Sort(u.UsedBy)
		slices.Sort(u.Groups)
		u.UsedBy, u.Groups = slices.Compact(u.UsedBy), slices.Compact(u.Groups)
	}
	slices.SortFunc(uses, func(a, b *Use) int { return cmp.Compare(a.String(), b.String()) })
	return uses
}

// LeftBehind returns the ignored images and the allowed charts, by name.
func (f *Found) LeftBehind() []bundle.Omission {
	slices.SortFunc(f.omissions, func(a, b bundle.Omission) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name), slices.Compare(a.UsedBy, b.UsedBy))
	})
	var merged []bundle.Omission
	for _, o := range f.omissions {
		if last := len(merged) - 1; last >= 0 && merged[last].Kind == o.Kind && merged[last].Name == o.Name {
			merged[last].UsedBy = slices.Compact(slices.Concat(merged[last].UsedBy, o.UsedBy))
		} else {
			merged = append(merged, o)
		}
	}
	return merged
}

// MatchesImage reports whether an entry of a component's `images` covers an image that appears anywhere.
func (f *Found) MatchesImage(entry string) bool {
	for r := range f.seen {
		if r.String() != "" && f.pattern(entry).matches(r.String(), r) && (r.Tag != "" || r.Digest != "") {
			return true
		}
	}
	return false
}

// MatchesPath reports whether an entry of `imagePaths` has led to a name.
func (f *Found) MatchesPath(entry release.ImagePath) bool { return f.scanner.matched[entry] }
