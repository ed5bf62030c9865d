package importer

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

var (
	promptPattern = regexp.MustCompile(`^(?:\([\w.-]+\) ?)?(?:\[[^\]]*\]|PS [^>]*|[A-Z]:\\[^>]*|[\w.-]+@[^\s$]+)?[$%>] ?` +
		`((?:openstack|magnum) )`)
	// A line continues with a backslash, with PowerShell's backtick, or with cmd's caret.
	continuedPattern = regexp.MustCompile("(?:\\\\|[ ,;][`^])(?:[ \t]+#.*)?[ \t]*$")
	dashPattern      = regexp.MustCompile(`(^|\s)[–—]-?(\pL)`)
	jinjaPattern     = regexp.MustCompile(`\{\{[^{}\n]*\}\}`)
)

// A word is an argument of a command.
type word struct{ text, origin string }

func readCommands(file, text string) (templateList, problem.List) {
	return readCommandsAt(file, text, 1)
}

// readCommandsAt reads each `openstack coe … create` in a script that starts at that line of the file.
func readCommandsAt(file, text string, firstLine int) (templateList, problem.List) {
	text = normalizeScript(text)
	script, problems := parseShell(file, text, firstLine)
	if problems != nil {
		return nil, problems
	}
	var (
		templates templateList
		// end is the offset at which the last create command ends.
		end = -1
	)
	syntax.Walk(script, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(templates) > maxTemplates {
			return true
		}
		at := func(n syntax.Node) string { return problem.At(file, firstLine+int(n.Pos().Line())-1) }
		var words []word
		for _, arg := range call.Args {
			words = append(words, word{wordText(text, arg), at(arg)})
		}
		if t, args := newCommand(words); t != nil {
			t.readArguments(args)
			templates, end = append(templates, t), int(call.End().Offset())
		} else if start := int(call.Pos().Offset()); end >= 0 && end <= start && len(call.Assigns) > 0 {
			problems.Add(cutOff(text[end:start], at(call), call.Assigns[0])...)
			end = -1
		}
		return true
	})
	return templates, append(problems, strayRedirections(file, text, script, firstLine)...)
}

// cutOff reports a label after a semicolon, which a shell would take for a variable assignment.
func cutOff(between, origin string, assignment *syntax.Assign) problem.List {
	if strings.Trim(between, " \\\n") != ";" || assignment.Name == nil {
		return nil
	}
	return problem.List{problem.Errorf(origin,
		"the shell ends the command at the ; before it, so this is either a label that Magnum never got, or a variable").
		WithLabel(label.Key(assignment.Name.Value)).WithFix("put quotes around the labels, or start a new line after the command")}
}

// strayRedirections reports the < of an unquoted value such as memory.available<1Gi, which takes the rest of the word with it.
func strayRedirections(file, text string, script *syntax.File, firstLine int) (problems problem.List) {
	syntax.Walk(script, func(node syntax.Node) bool {
		if r, ok := node.(*syntax.Redirect); ok && r.Op == syntax.RdrIn {
			before := text[:min(int(r.OpPos.Offset()), len(text))]
			if strings.Contains(before[strings.LastIndexAny(before, " \t\n")+1:], "=") {
				problems.Add(problem.Errorf(problem.At(file, firstLine+int(r.OpPos.Line())-1),
					"the shell takes the < in this value for a redirection").WithFix("put quotes around the value"))
			}
		}
		return true
	})
	return problems
}

// normalizeScript removes the prompts, typographic quotes and Windows line continuations from a pasted command. Every
// line keeps its number.
func normalizeScript(text string) string {
	text = jinjaPattern.ReplaceAllStringFunc(straightQuotes(text), func(expression string) string {
		return strings.ReplaceAll(expression, " ", "")
	})
	lines := strings.Split(hidePlaceholders(text), "\n")
	// last is the last line that has a command's text, and continued says whether it goes on.
	last, continued := -1, false
	for i, line := range lines {
		line = dashPattern.ReplaceAllString(promptPattern.ReplaceAllString(strings.TrimRight(line, " \t"), "$1"), "$1--$2")
		if continued {
			line = strings.TrimPrefix(line, "> ")
		}
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		// A shell would end the command at a comment, a blank line or a missing backslash. If flags follow, the author did not mean that.
		previous := ""
		if last >= 0 {
			previous = lines[last]
		}
		lost := last >= 0 && !continued && (strings.HasPrefix(trimmed, "--") || strings.HasSuffix(previous, ","))
		if lost {
			lines[last] = withoutComment(previous) + ` \`
		}
		if lost || (continued && !strings.Contains(trimmed, " create")) {
			for j := last + 1; j < i; j++ {
				lines[j] = `\`
			}
		}
		m := continuedPattern.FindStringIndex(line)
		continued = m != nil
		if continued {
			line = strings.TrimSuffix(line[:m[0]+1], `\`) + `\`
		}
		lines[i], last = line, i
	}
	return strings.Join(lines, "\n") + "\n"
}

// newCommand returns an empty template and the arguments after the verb, or nil for any other command.
func newCommand(words []word) (*template, []word) {
	if len(words) > 0 && strings.HasPrefix(words[0].text, "--label") {
		return &template{origin: words[0].origin}, words
	}
	start := slices.IndexFunc(words, func(w word) bool { return w.text == "coe" || w.text == "magnum" })
	verb := slices.IndexFunc(words, func(w word) bool { return w.text == "create" || strings.HasSuffix(w.text, "-create") })
	if start < 0 || verb < start {
		return nil, nil
	}
	t := &template{origin: words[0].origin, kind: clusterKind}
	for _, w := range words[start : verb+1] {
		if strings.Contains(w.text, "template") || strings.Contains(w.text, "baymodel") {
			t.kind = templateKind
		} else if strings.Contains(w.text, "nodegroup") {
			t.kind = nodeGroupKind
		}
	}
	return t, words[verb+1:]
}

func (t *template) readArguments(args []word) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		written, value, hasValue := strings.Cut(arg.text, "=")
		flag := label.Key(label.FlagName(written))
		if name, fixed, ok := switchFlag(flag); ok && !hasValue {
			flag, value = name, fixed
		} else if flag != "" && !hasValue && i+1 < len(args) && !strings.HasPrefix(args[i+1].text, "--") {
			i++
			value = args[i].text
		}
		switch {
		case flag == "labels" || flag == "label":
			// The indent of a continued line, or a space after a comma, may have split the argument into two words.
			for ; i+1 < len(args) && continuesLabels(value, args[i+1].text); i++ {
				value += " " + args[i+1].text
			}
			t.add(entry{Setting: label.Setting{Value: value, Origin: arg.origin}, role: joined, literal: true, isArgument: true})
		case flag != "":
			t.addField(withExpansions(label.Setting{Name: flag, Value: value, Origin: arg.origin}))
		case hasValue:
			t.add(entry{Setting: label.Setting{Value: arg.text, Origin: arg.origin}, role: joined, literal: true})
		default:
			t.addField(withExpansions(label.Setting{Name: "name", Value: arg.text}))
		}
	}
}

func continuesLabels(value, next string) bool {
	return len(value) < label.MaxValueLength && !strings.HasPrefix(next, "-") && strings.Contains(next, "=") &&
		(strings.HasSuffix(value, ",") || strings.HasSuffix(value, ";") || strings.HasPrefix(next, ","))
}

// switchFlag returns the field and the value for a flag that takes no argument.
func switchFlag(flag string) (name, value string, ok bool) {
	if name, ok := magnum().OffSwitches[flag]; ok {
		return name, "false", true
	}
	return flag, "true", slices.Contains(magnum().Switches, flag)
}
