// Package yamlfile reads YAML that people write. Scalars stay text, every value
// keeps its line, and one pass reports every problem with its fix.
package yamlfile

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/problem"
)

// Parse returns the documents in text that are not empty, with aliases and
// merge keys expanded. Messages call the text file.
func Parse(file, text string) ([]*yaml.Node, problem.List) {
	return parse(&expander{file: file, merge: inlineMerges}, text, true)
}

// ParseAsKubernetes is Parse for text that Helm or kubectl would read. Their parser keeps the
// last value of a key, also where that comes from a merge key and the earlier one is the map's own.
func ParseAsKubernetes(file, text string) ([]*yaml.Node, problem.List) {
	return parse(&expander{file: file, merge: keepLastValues}, text, true)
}

// CheckAliases reports aliases that expand without end or past the limit, before another parser gets the text.
// It leaves syntax errors to that parser.
func CheckAliases(file, text string) problem.List {
	if !strings.Contains(text, "*") || !strings.Contains(text, "&") {
		return nil
	}
	e := &expander{file: file, merge: inlineMerges}
	_, _ = parse(e, text, false) // of its problems, only the expander's count
	return e.problems
}

func parse(e *expander, text string, mayRepair bool) ([]*yaml.Node, problem.List) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			if repaired := repair(text); mayRepair && repaired != text {
				return parse(&expander{file: e.file, merge: e.merge}, repaired, false)
			}
			return nil, problem.List{syntaxProblem(e.file, text, err)}
		}
		root := e.expand(document.Content[0], 0, nil)
		if e.problems != nil {
			return nil, e.problems
		}
		if !IsNull(root) {
			documents = append(documents, root)
		}
	}
}

// ParseOne is Parse for a file that holds one document. An empty file gives an empty map.
func ParseOne(file, text string) (*yaml.Node, problem.List) {
	documents, problems := Parse(file, text)
	switch {
	case problems != nil:
		return nil, problems
	case len(documents) == 0:
		return &yaml.Node{Kind: yaml.MappingNode, Line: 1}, nil
	case len(documents) > 1:
		return nil, problem.List{problem.Errorf(problem.At(file, documents[1].Line), "a second YAML document starts here").
			WithFix("keep one document in the file")}
	}
	return documents[0], nil
}

var (
	syntaxErrorPattern   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchorPattern = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

func syntaxProblem(file, text string, err error) problem.Problem {
	line, message := 1, err.Error()
	if m := syntaxErrorPattern.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		line, message = max(line, 1), m[2]
	}
	if m := unknownAnchorPattern.FindStringSubmatch(message); m != nil {
		// The library gives no line, and quotes the value, which may be a password.
		return problem.Errorf(problem.At(file, aliasLine(text, m[1])), "not valid YAML: a value that starts with * is an alias, and no anchor has its name").
			WithFix("put quotes around the value, or define the anchor above it")
	}
	p := problem.Errorf(problem.At(file, line), "not valid YAML: %s", message)
	if strings.Contains(message, "max depth") {
		return tooDeep(p.Origin)
	}
	if tab := strings.Index(text, "\n\t"); tab >= 0 {
		return p.WithFix("indent with spaces; line %d starts with a tab", 2+strings.Count(text[:tab], "\n"))
	}
	return p.WithFix("check the indentation and brackets from this line on, and quote values that hold \": \" or start with a symbol")
}

// aliasLine returns the first line on which *name stands as a value.
func aliasLine(text, name string) int {
	number := 0
	for line := range strings.Lines(text) {
		number++
		before, _, found := strings.Cut(line, "*"+name)
		if before = strings.TrimSpace(before); found && !strings.HasPrefix(before, "#") && (before == "" || strings.ContainsAny(before[len(before)-1:], ":-,[{")) {
			return number
		}
	}
	return 1
}
