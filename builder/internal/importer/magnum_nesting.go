package importer

import (
	"strings"

	"github.com/waybill-dev/waybill/problem"
)

// nesting estimates how deep the shell or HCL parser would recurse, since neither has a limit of its own. Each level of brackets
// counts as one. The given signs and words can nest too, but they are mostly in strings and comments, so each counts as a fraction.
func nesting(text, signs string, words ...string) int {
	depth, deepest, others := 0, 0, 0
	for _, c := range []byte(text) {
		switch c {
		case '(', '[', '{':
			depth++
			others++ // a bracket that seems to close it may be in a string
		case ')', ']', '}':
			depth = max(depth-1, 0)
		default:
			if strings.IndexByte(signs, c) >= 0 {
				others++
			}
		}
		deepest = max(deepest, depth)
	}
	for _, word := range words {
		others += strings.Count(text, word)
	}
	const othersPerLevel = 200
	return deepest + others/othersPerLevel
}

func tooDeep(origin string) problem.Problem {
	return problem.Errorf(origin, "it nests deeper than the limit of %d levels", maxDepth).WithFix("keep only the part with the labels")
}
