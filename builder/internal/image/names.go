package image

import (
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/release"
)

// A form is the way in which a candidate is written. Where two candidates overlap, the one with the lower form wins.
type form int

const (
	// split is a name that is spread over several fields, such as registry, repository and tag.
	split form = iota
	// untagged is a repository whose tag a program adds.
	untagged
	// whole is a complete name in one field.
	whole
	// mention is a word that counts only if it names an image that is known from elsewhere.
	mention
)

// A candidate is text that may be the name of an image.
type candidate struct {
	form form
	// name is as it is written, with its parts joined.
	name string
	// parts holds the whole name, or the parts of the repository.
	parts []*text
	// digest is where a split name has its digest.
	digest *text
	at     *location
	// isContainer is true for the image of a container. isCertain is true for an untagged name whose keys show that it is an image.
	isContainer, isCertain bool
	// onlyWord is set to the key if the name is a single word, and only the key suggests that it is an image.
	onlyWord *key
}

func (s *scanner) add(c *candidate, declared ...[]release.ImagePath) {
	s.candidates = append(s.candidates, c)
	for _, path := range slices.Concat(declared...) {
		s.matched[path] = true
	}
}

var listItemPattern = regexp.MustCompile(`(?m)^\s*#.*|(?:[\w.-]+=)?([^\s,;]+)`)

// names adds a value as one or more candidates if its key suggests images. It reports whether the value needs no further scanning.
func (s *scanner) names(v *setting, c scope) bool {
	if v.isName || v.declared != nil {
		return s.certainName(v, c)
	}
	isCalledImage := v.key.role == imageRole
	isNearImage := !v.key.isProperty && (v.key.saysImage || v.key.role == repositoryRole || c.key.role == imageRole || c.declared != nil)
	if (!isCalledImage && !isNearImage) || c.qualifiedOnly || c.isProse || (c.aboutLabels && !c.isInList) {
		return false
	}
	items := listItems(v.text)
	aboutMachines := (c.aboutMachines || v.key.aboutMachines) && !v.key.aboutContainers
	for _, item := range items {
		found := &candidate{form: whole, name: item.value, parts: []*text{item}, at: v.at}
		var ok bool
		switch name := item.value; {
		case !isBare(name):
			ok = isCalledImage || !portPattern.MatchString(name)
		case strings.Contains(name, "/"):
			isListed := c.key.isPlural && v.key.role == noRole
			ok = (isCalledImage || isListed) && (!aboutMachines || (hasHost(name) && !v.text.field.hidden))
		default:
			ok = isCalledImage && !aboutMachines && !v.isLoose &&
				(len(items) == 1 || (v.key.isPlural && !strings.Contains(v.text.value, " ")))
			found.onlyWord = v.key
		}
		if ok && isPlausible(item.value) {
			s.add(found, c.declared)
		}
	}
	return false
}

// listItems returns the names in a value, or nothing if it holds anything else. A name may follow a key, as in 4.1=name.
func listItems(t *text) []*text {
	var items []*text
	for _, m := range listItemPattern.FindAllStringSubmatchIndex(t.value, -1) {
		if m[2] < 0 {
			continue
		}
		item := t.slice(m[2], m[3])
		if _, err := Parse(item.value); err != nil {
			return nil
		}
		items = append(items, item)
	}
	return items
}

// certainName reads the image of a container, or a field that imagePaths names.
func (s *scanner) certainName(v *setting, c scope) bool {
	name := v.text.trim("")
	_, err := Parse(name.value)
	switch {
	case name.value == "", name.value == "auto": // a webhook or an operator fills it in
		return true
	case err != nil && v.declared == nil && (!c.isStrict || (!c.isWorkload && isPattern(name.value))):
		return false
	}
	s.add(&candidate{form: whole, name: name.value, parts: []*text{name}, at: v.at, isContainer: true}, v.declared)
	return true
}

var (
	keyBeforePattern = regexp.MustCompile(`^[a-zA-Z_][\w-]*:`)
	commentPattern   = regexp.MustCompile(`^\s*(?:#|//)`)
)

// words adds the names that are recognisable as images without a key, and adds every other word that could be one as a mention.
func (s *scanner) words(t *text, at *location, c scope) {
	for start, end := range words(t.value) {
		if start > 0 && t.value[start-1] == '\\' && strings.IndexByte("nrt", t.value[start]) >= 0 {
			start++ // the letter is an escape's
		}
		word := t.value[start:end]
		if word[0] == '/' || strings.Contains(word, "://") || isInPattern(t.value, start, end) {
			continue
		}
		found := &candidate{form: mention, at: at}
		// A key may precede the name with only a colon between them.
		_, afterKey, _ := strings.Cut(word, ":")
		switch {
		case isQualified(word, c.aboutLabels):
			found.form = whole
		case hasHostAndPath(afterKey) && keyBeforePattern.MatchString(word) && isQualified(afterKey, c.aboutLabels):
			found.form, start = whole, end-len(afterKey)
		}
		if found.form == whole && (c.isProse || commentPattern.MatchString(t.value[strings.LastIndexByte(t.value[:start], '\n')+1:start])) {
			found.form = mention
		}
		found.name, found.parts = t.value[start:end], []*text{t.slice(start, end)}
		s.add(found)
	}
}
