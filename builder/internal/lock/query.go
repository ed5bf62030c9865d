package lock

import (
	"slices"
	"strings"
)

// withoutQueries takes the query, which may hold a token, out of the sources that older locks have, and reports whether there was one.
func withoutQueries(charts []Chart) (public []Chart, changed bool) {
	for _, c := range charts {
		location, _, hasQuery := strings.Cut(c.Source, "?")
		if hasQuery {
			c.Source, changed = strings.TrimRight(location, "/"), true
		}
		// A lock may have one chart under an old token and a new one.
		if !hasQuery || !slices.ContainsFunc(public, func(other Chart) bool { return other.Key() == c.Key() && other.Digest == c.Digest }) {
			public = append(public, c)
		}
	}
	return public, changed
}
