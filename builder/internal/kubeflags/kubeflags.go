// Package kubeflags knows which flags and feature gates each Kubernetes program has in each minor.
package kubeflags

import (
	"fmt"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// A Finding is a flag or a feature gate that the program may not start with.
type Finding struct {
	Message, Fix string
	// Refused says that the version is known to lack it. Otherwise the table has never heard of it.
	Refused bool
}

// Check returns the words of a command line without those that the program refuses in that
// minor, and what it found. It finds nothing for a program that is not Kubernetes'.
func Check(program string, minor int, words []string) (kept []string, findings []Finding) {
	if table()[program] == nil {
		return words, nil
	}
	c := checker{program: program, minor: minor}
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

type checker struct {
	program  string
	minor    int
	findings []Finding
}

// flag returns what is to be kept of one flag with its value.
func (c *checker) flag(words []string) []string {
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
		if gate = strings.TrimPrefix(strings.TrimSpace(gate), "kube:"); gate == "" || c.allows(gates, gate, "the feature gate ") {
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
func (c *checker) nearest(section, name string) string {
	const mostSuggestions = 20
	if len(c.findings) >= mostSuggestions {
		return ""
	}
	return problem.Nearest(name, names(section, c.minor))
}

func (c *checker) allows(section, name, what string) bool {
	s, known := table()[section][name]
	f := Finding{Refused: true, Fix: "take it out; `waybill import --kube-tag` does that"}
	refusal := fmt.Sprintf("%s 1.%d does not start with %s%s", c.program, c.minor, what, name)
	switch {
	case !known:
		f = Finding{
			Message: fmt.Sprintf("%s%s is not one that %s is known to have in Kubernetes 1.%d to 1.%d", what, label.Excerpt(name), c.program, label.OldestMinor, label.NewestMinor),
			Fix:     "check it against `" + c.program + " --help`; it is passed on as it is",
		}
		if nearest := c.nearest(section, name); nearest != "" {
			f.Fix = "did you mean " + nearest + "? It is passed on as it is"
		}
	case c.minor < s.first:
		f.Message, f.Fix = fmt.Sprintf("%s, which came in 1.%d", refusal, s.first), "take it out, or raise kube_tag"
	case s.last != 0 && s.last < label.OldestMinor:
		f.Message = fmt.Sprintf("%s, which was gone by 1.%d", refusal, label.OldestMinor)
	case s.last != 0 && c.minor > s.last:
		f.Message = fmt.Sprintf("%s, which was removed in 1.%d", refusal, s.last+1)
	default:
		return true
	}
	c.findings = append(c.findings, f)
	return !f.Refused
}
