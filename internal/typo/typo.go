// Package typo suggests corrections for mistyped names.
package typo

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name that a mistyped word most likely means, or "" if none is close.
// Of equally close names the first wins.
func Nearest(word string, names []string) string {
	const longestWord = 200 // the distance is quadratic
	if len(word) > longestWord {
		return ""
	}
	nearest, limit := "", max(2, len(word)/3)+1
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); distance < limit {
			nearest, limit = name, distance
		}
	}
	return nearest
}
