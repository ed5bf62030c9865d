package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Report returns the list for a person to read: grouped by component, with the errors last, and then a count.
func (l List) Report() string {
	var errors, others List
	counts := map[Severity]int{}
	for _, p := range l {
		counts[p.Severity]++
		if p.Severity == Error {
			errors.Add(p)
		} else {
			others.Add(p)
		}
	}
	lines := slices.Concat(others.grouped(), errors.grouped())
	if len(lines) > 1 && counts[Error]+counts[Warning] > 0 {
		lines = append(lines, count(counts[Error], "error")+", "+count(counts[Warning], "warning"))
	}
	return strings.Join(lines, "\n")
}

// grouped returns the problems of no component, and then those of each component under its name.
func (l List) grouped() (lines []string) {
	slices.SortStableFunc(l, func(a, b Problem) int { return cmp.Compare(a.Component, b.Component) })
	for i, p := range l {
		if p.Component != "" && (i == 0 || l[i-1].Component != p.Component) {
			lines = append(lines, "# "+p.Component)
		}
		lines = append(lines, p.String())
	}
	return lines
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
