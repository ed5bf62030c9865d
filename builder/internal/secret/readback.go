package secret

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// readBack returns a part's value from one of the selected outputs that contains it verbatim. It prefers an output that holds nothing
// else.
func (g *generator) readBack(p *part, calls []*randomCall, selected func(output int) bool) string {
	standIn, within := strings.TrimSpace(p.standIn), ""
	for _, i := range slices.DeleteFunc(slices.Clone(p.affects), func(i int) bool { return !selected(i) }) {
		templates, lives := decodings(g.template[i]), decodings(g.live[i])
		for depth := range min(len(templates), len(lives)) {
			switch template, live := templates[depth], lives[depth]; {
			case template == p.standIn:
				return live
			case within == "" && len(standIn) >= shortestUnique && strings.Contains(template, standIn):
				if found := match(template, live, standIn, standInsAt(i, calls)); found != "" {
					within = found + p.standIn[len(standIn):]
				}
			}
		}
	}
	return within
}

func standInsAt(output int, calls []*randomCall) []string {
	var standIns []string
	for _, d := range calls {
		for _, p := range []part{d.text, d.key} {
			if standIn := strings.TrimSpace(p.standIn); len(standIn) >= shortestUnique && slices.Contains(p.affects, output) {
				standIns = append(standIns, standIn)
			}
		}
	}
	return standIns
}

// match returns the text that live has where template has the wanted stand-in, provided that they differ only in their stand-ins.
func match(template, live, wanted string, standIns []string) string {
	const longestRepeat = 1000 // package regexp's limit
	var groups []string
	for _, standIn := range standIns {
		group := ".+?"
		if strings.HasPrefix(standIn, "-----BEGIN ") {
			group = "-----BEGIN .+?-----END [A-Z ]+-----"
		} else if len(standIns) > 1 && len(standIn) <= longestRepeat {
			// Adjacent stand-ins can be told apart only by their lengths.
			group = fmt.Sprintf(".{%d}", utf8.RuneCountInString(standIn))
		}
		if standIn == wanted {
			group = "(" + group + ")"
		}
		groups = append(groups, regexp.QuoteMeta(standIn), group)
	}
	pattern, err := regexp.Compile("(?s)^" + strings.NewReplacer(groups...).Replace(regexp.QuoteMeta(template)) + "$")
	if err != nil {
		return "" // the template is not text
	}
	if found := pattern.FindStringSubmatch(live); len(found) > 1 {
		return found[1]
	}
	return ""
}
