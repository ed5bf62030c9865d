// Package image finds the images in a release's final objects and host files, and rewrites them there.
package image

import (
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// A Reference is the normalised name of an upstream image.
type Reference struct {
	// Repository is host/path.
	Repository string
	// Tag is empty only where Digest is not.
	Tag, Digest string
}

// Parse reads an image's name as a container runtime does.
func Parse(text string) (Reference, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return Reference{}, err
	}
	r := Reference{Repository: named.Name()}
	if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
		r.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		r.Digest = digested.Digest().String()
	}
	return r, nil
}

// Source returns host/path:tag.
func (r Reference) Source() string { return strings.TrimSuffix(r.Repository+":"+r.Tag, ":") }

func (r Reference) String() string { return strings.TrimSuffix(r.Source()+"@"+r.Digest, "@") }

// spellings returns the ways in which text may name the image. A bare word such as nginx is not among them.
func (r Reference) spellings() []string {
	if r.Tag == "latest" && r.Digest == "" {
		return append(spellings(r.String()), r.Repository)
	}
	return spellings(r.String())
}

// spellings returns a full name with the shorter ones that Docker Hub allows for it.
func spellings(full string) []string {
	names := []string{full}
	if short, ok := strings.CutPrefix(full, "docker.io/"); ok {
		names = append(names, short, "index."+full)
		if shortest, ok := strings.CutPrefix(short, "library/"); ok {
			names = append(names, shortest, "docker.io/"+shortest)
		}
	}
	return names
}

// isBare reports whether a name has neither a tag nor a digest.
func isBare(name string) bool {
	return !strings.ContainsAny(name[strings.LastIndex(name, "/")+1:], ":@")
}

// A pattern is an entry of `ignoreImages` or of a component's `images`. One without a tag matches every tag.
type pattern struct {
	text string
	// wildcard is set if the text has * or ?. Otherwise exact is set, if the text parses.
	wildcard *regexp.Regexp
	exact    Reference
}

func newPattern(text string) pattern {
	p := pattern{text: strings.TrimSpace(text)}
	if strings.ContainsAny(p.text, "*?") {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(p.text, "?"))
		p.wildcard = regexp.MustCompile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted) + "$")
	} else {
		p.exact, _ = Parse(p.text) // a text that is no name still matches itself
	}
	return p
}

// matches reports whether the pattern covers the image r, which is written as name. r is zero if name does not parse.
func (p pattern) matches(name string, r Reference) bool {
	switch {
	case p.wildcard != nil:
		names := slices.Concat([]string{name}, r.spellings(), spellings(r.Source()), spellings(r.Repository))
		return slices.ContainsFunc(names, p.wildcard.MatchString)
	case p.text == name:
		return true
	case r.Repository == "" || r.Repository != p.exact.Repository:
		return false
	}
	return isBare(p.text) || p.exact == r || (p.exact.Digest == "" && p.exact.Tag == r.Tag)
}
