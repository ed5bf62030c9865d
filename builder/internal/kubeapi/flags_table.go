package kubeapi

import (
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// gates is the section of the table with the feature gates, which the programs share.
const gates = "feature-gates"

//go:embed flags.txt
var tableFile string

// A span holds the minors that have a flag or a gate. Both ends count, and 0 leaves one open.
type span struct{ first, last int }

// flagTable holds spans by section and name.
var flagTable = sync.OnceValue(func() map[string]map[string]span {
	sections := map[string]map[string]span{}
	var section map[string]span
	for line := range strings.Lines(tableFile) {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 0 || strings.HasPrefix(line, "#"):
		case strings.HasPrefix(line, "["):
			section = map[string]span{}
			sections[strings.Trim(fields[0], "[]")] = section
		default:
			first, last, _ := strings.Cut(strings.Join(fields[1:], ""), "..")
			section[fields[0]] = span{parseMinor(first), parseMinor(last)}
		}
	}
	return sections
})

func parseMinor(version string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(version, "1.")) // an open end gives 0
	return n
}

// namesIn returns the names in a section that a minor has, sorted.
func namesIn(section string, minor int) []string {
	spans := flagTable()[section]
	return slices.DeleteFunc(slices.Sorted(maps.Keys(spans)), func(name string) bool {
		return minor < spans[name].first || (spans[name].last != 0 && minor > spans[name].last)
	})
}
