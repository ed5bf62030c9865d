package importer

import (
	"strings"

	"github.com/waybill-dev/waybill/problem"
)

// nesting bounds how deep the parser of a shell or of HCL would recurse, as neither has a limit of its own.
// Brackets count in full. The signs and words that can nest too are mostly in strings and comments, so they count for little.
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
