package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/typo"
	"github.com/waybill-dev/waybill/problem"
)

var heatLinePattern = regexp.MustCompile(`^\s*(?:export\s+)?([A-Za-z_][\w-]*)\s*=\s*(.*)$`)

// isHeatParams looks for names that Heat writes and no label has. A stray password= among labels is not enough.
func isHeatParams(text string) bool {
	matches := 0
	for line := range strings.Lines(text) {
		m := heatLinePattern.FindStringSubmatch(strings.TrimRight(line, "\n"))
		if m == nil || (!magnum().HeatOnly.MatchString(label.Key(m[1])) && magnum().HeatVariables[label.Key(m[1])] == "") {
			continue
		}
		matches++
		if matches > 2 || m[1] == strings.ToUpper(m[1]) {
			return true
		}
	}
	return false
}

// readHeatParams reads /etc/sysconfig/heat-params. Heat escapes nothing, so each line is parsed
// by itself: a quote in a password must not swallow the labels after it.
func readHeatParams(file, text string) (templateList, problem.List) {
	t := &template{origin: problem.At(file, 1)}
	hasTag := strings.Contains(label.Key(text), label.KubeTag)
	for i, line := range strings.Split(text, "\n") {
		m := heatLinePattern.FindStringSubmatch(line)
		if m == nil || (magnum().HeatVariables[label.Key(m[1])] == label.KubeTag && hasTag) {
			continue
		}
		s := label.Setting{Name: m[1], Origin: problem.At(file, i+1)}
		if renamed := magnum().HeatVariables[s.Key()]; renamed != "" {
			s.Name = renamed
		}
		if !magnum().HeatOnly.MatchString(s.Key()) {
			s.Value, s.Err = shellValue(m[2])
			if s.Value == "" && s.Err == nil {
				continue
			}
		}
		t.add(entry{Setting: withExpansions(s), role: variable, literal: true})
	}
	return templateList{t}, nil
}

// shellValue returns what a shell would assign for NAME=text.
func shellValue(text string) (string, *label.ValueError) {
	text = "x=" + hidePlaceholders(straightQuotes(text))
	if script, problems := parseShell("", text, 1); problems == nil && len(script.Stmts) == 1 && script.Stmts[0].Redirs == nil {
		call, ok := script.Stmts[0].Cmd.(*syntax.CallExpr)
		if ok && len(call.Assigns) == 1 && call.Args == nil && call.Assigns[0].Array == nil {
			if call.Assigns[0].Value == nil {
				return "", nil
			}
			return wordText(text, call.Assigns[0].Value), nil
		}
	}
	return "", &label.ValueError{
		Message: "its value is not one word to a shell, as a quote in it is not escaped or not closed",
		Fix:     "put single quotes around the value",
	}
}

// allowsVariable reports whether a variable is a label that holds no secret and does not belong to one cluster or node.
func (v vocabulary) allowsVariable(name string) bool {
	name = label.Key(name)
	spec := v.Spec(name)
	isClusterField := fieldName(name) != "" && v.Declared[name] == nil
	return spec != nil && spec.Type != label.Secret && !isClusterField && !magnum().HeatOnly.MatchString(name)
}

// explainSkipped counts the variables that were left out. It names only near misses, since a line of a key can look like a variable.
func (v vocabulary) explainSkipped(skipped []label.Setting) problem.List {
	if skipped == nil {
		return nil
	}
	problems := problem.List{problem.Notef(skipped[0].Origin,
		"left out %d of its variables, as they are credentials, belong to one cluster or node, or are not labels", len(skipped))}
	names := slices.Sorted(maps.Keys(v.Declared))
	for _, s := range skipped[:min(len(skipped), label.MaxLabels)] {
		if nearest := typo.Nearest(s.Key(), names); nearest != "" && nearest != s.Key() && !magnum().HeatOnly.MatchString(s.Key()) {
			problems.Add(problem.Notef(s.Origin, "%s is left out, as it is not a label; the nearest is %s", s.Name, nearest))
		}
	}
	return problems
}
