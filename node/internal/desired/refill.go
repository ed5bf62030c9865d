package desired

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// Refill returns a stored generation with another value for one fact, and adds the new content of its files to contents.
// A generation that does not have the fact is returned as it is.
func Refill(b *bundle.Bundle, g state.Generation, name, value string, contents Contents) (state.Generation, error) {
	group, _ := b.NodeGroup(g.Group)
	declared := slices.IndexFunc(group.Facts, func(f bundle.Fact) bool { return f.Name == name && !f.Secret })
	recorded := slices.IndexFunc(g.Facts, func(f state.Fact) bool { return f.Name == name })
	if declared < 0 || recorded < 0 {
		return g, nil
	}
	if err := group.Facts[declared].Check(value); err != nil {
		return g, fmt.Errorf("%.80q is not a valid value of the fact %s: %w", value, name, err)
	}
	g.Facts, g.Files = slices.Clone(g.Facts), slices.Clone(g.Files)
	g.Facts[recorded].Value, g.Facts[recorded].Given = value, true
	for i, file := range g.Files {
		template := string(b.File(bundle.HostFileName(group.Name, file.Path)))
		if !mentions(template, name) {
			continue
		}
		text, err := bundle.Fill(template, group.Facts, func(fact bundle.Fact) (string, error) {
			at := slices.IndexFunc(g.Facts, func(f state.Fact) bool { return f.Name == fact.Name && !f.Secret })
			if at < 0 {
				return "", fmt.Errorf("it also needs the fact %s, which only an apply is given", fact.Name)
			}
			return g.Facts[at].Value, nil
		})
		if err != nil {
			return g, fmt.Errorf("%s: %w", file.Path, err)
		}
		g.Files[i].Digest, g.Files[i].Size = contents.Add([]byte(text)), int64(len(text))
	}
	return g, nil
}

// mentions reports whether a text has a placeholder for the fact.
func mentions(text, fact string) bool {
	return strings.Contains(text, "((fact:"+fact+"))") || strings.Contains(text, "((fact:"+fact+"|")
}
