package kubeapi

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/typo"
	"github.com/waybill-dev/waybill/problem"
)

// CheckFlags returns the words of a command line without those that the program refuses in that
// minor, with an error for each of those and a warning for each that is not in the table. The problems have no origin.
// It finds nothing for a program that is not Kubernetes'.
func CheckFlags(program string, minor int, words []string) (kept []string, findings problem.List) {
	if flagTable()[program] == nil {
		return words, nil
	}
	c := flagChecker{program: program, minor: minor}
	for len(words) > 0 {
		// A flag's value may be the next word.
		n := 1
		if len(words) > 1 && !strings.Contains(words[0], "=") && label.FlagName(words[1]) == "" {
			n = 2
		}
		kept, words = append(kept, c.flag(words[:n])...), words[n:]
	}
	return kept, c.findings
}

type flagChecker struct {
	program  string
	minor    int
	findings problem.List
}

// flag returns what is to be kept of one flag with its value.
func (c *flagChecker) flag(words []string) []string {
	name := label.FlagName(words[0])
	switch {
	case !strings.HasPrefix(words[0], "--") || name == "":
		return words
	case name != gates:
		if c.allows(c.program, name, "the flag --") {
			return words
		}
		return nil
	}
	_, list, _ := strings.Cut(strings.Join(words, "="), "=")
	var kept []string
	for item := range strings.SplitSeq(list, ",") {
		gate, _, _ := strings.Cut(item, "=")
		// The API server lets a gate name its component.
		gate = strings.TrimPrefix(strings.TrimSpace(gate), "kube:")
		if gate == "" || c.allows(gates, gate, "the feature gate ") {
			kept = append(kept, item)
		}
	}
	switch rest := strings.Join(kept, ","); rest {
	case list:
		return words
	case "":
		return nil
	default:
		return []string{"--" + gates + "=" + rest}
	}
}

// nearest suggests a name that the minor has. Looking is slow, so only the first findings get one.
func (c *flagChecker) nearest(section, name string) string {
	const mostSuggestions = 20
	if len(c.findings) >= mostSuggestions {
		return ""
	}
	return typo.Nearest(name, namesIn(section, c.minor))
}

func (c *flagChecker) allows(section, name, what string) bool {
	s, known := flagTable()[section][name]
	f := problem.Problem{
		Severity: problem.Error, Fix: "take it out", Hint: problem.Hint{To: "remove all such flags", Use: "Import.KubeTag", Value: "FILE"},
	}
	refusal := fmt.Sprintf("%s 1.%d does not start with %s%s", c.program, c.minor, what, name)
	switch {
	case !known:
		f = problem.Warnf("", "%s%s is not one that %s is known to have in Kubernetes 1.%d to 1.%d",
			what, label.Excerpt(name), c.program, label.OldestMinor, label.NewestMinor).
			WithFix("check it against `%s --help`; it is passed on as it is", c.program)
		if nearest := c.nearest(section, name); nearest != "" {
			f.Fix = "did you mean " + nearest + "? It is passed on as it is"
		}
	case c.minor < s.first:
		f = problem.Errorf("", "%s, which came in 1.%d", refusal, s.first).WithFix("take it out, or raise kube_tag")
	case s.last != 0 && s.last < label.OldestMinor:
		f.Message = fmt.Sprintf("%s, which was gone by 1.%d", refusal, label.OldestMinor)
	case s.last != 0 && c.minor > s.last:
		f.Message = fmt.Sprintf("%s, which was removed in 1.%d", refusal, s.last+1)
	default:
		return true
	}
	c.findings = append(c.findings, f)
	return !known
}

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
