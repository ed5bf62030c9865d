// Package yamlfile reads hand-written YAML. It keeps scalars as text, so that 1.30 does not become 1.3, remembers the line of
// every value, and reports all problems in one pass.
package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
)

// Parse returns the documents in text that are not empty, with aliases and merge keys expanded. Messages refer to the text as file.
func Parse(file, text string) ([]*yaml.Node, problem.List) {
	return parse(&expander{file: file, merge: inlineMerges}, text)
}

// ParseAsKubernetes is like Parse, for text that Helm or kubectl would read. If a key is repeated, their parser keeps the
// last value, even if that comes from a merge key.
func ParseAsKubernetes(file, text string) ([]*yaml.Node, problem.List) {
	return parse(&expander{file: file, merge: keepLastValues}, text)
}

// CheckAliases reports aliases that are recursive or expand past the limit. Call it before another parser gets the text.
// It leaves syntax errors to that parser.
func CheckAliases(file, text string) problem.List {
	if !strings.Contains(text, "*") || !strings.Contains(text, "&") {
		return nil
	}
	e := &expander{file: file, merge: inlineMerges}
	_, _ = parse(e, text) // only the expander's problems matter here
	return e.problems
}

func parse(e *expander, text string) ([]*yaml.Node, problem.List) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			if root := jsonWithLines(text); root != nil {
				return []*yaml.Node{e.expand(root, 0, nil)}, e.problems
			}
			return nil, append(problem.List{syntaxProblem(e.file, text, err)}, textfile.CheckPasted(e.file, text)...)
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

// ParseOne is like Parse, for a file that holds one document. An empty file gives an empty map.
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

// invisiblePattern matches a plain scalar that has swallowed what looks like indentation, or the space after a dash or a colon.
var invisiblePattern = regexp.MustCompile(`(?:^-?|:)[\xa0\x{202f}\x{200b}\x{2060}\x{feff}]`)

// CheckInvisible reports the first invisible character that gives a document another structure than it appears to have.
// Text that is copied from a web page is often indented with no-break spaces, and is still valid YAML.
func CheckInvisible(file string, n *yaml.Node) problem.List {
	if n.Style == 0 && invisiblePattern.MatchString(n.Value) {
		return textfile.CheckPasted(file, strings.Repeat("\n", n.Line-1)+n.Value)
	}
	for _, child := range n.Content {
		if problems := CheckInvisible(file, child); problems != nil {
			return problems
		}
	}
	return nil
}

var (
	syntaxErrorPattern   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchorPattern = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	slashCommentPattern  = regexp.MustCompile(`(?m)^[ \t]*//`)
)

func syntaxProblem(file, text string, err error) problem.Problem {
	line, message := 1, err.Error()
	if m := syntaxErrorPattern.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		line, message = max(line, 1), m[2]
	}
	if m := unknownAnchorPattern.FindStringSubmatch(message); m != nil {
		// The library gives no line, and quotes the value, which may be a password.
		return problem.Errorf(problem.At(file, aliasLine(text, m[1])),
			"not valid YAML: a value that starts with * is an alias, and no anchor has its name").
			WithFix("put quotes around the value, or define the anchor above it")
	}
	p := problem.Errorf(problem.At(file, line), "not valid YAML: %s", message)
	if strings.Contains(message, "max depth") {
		return tooDeep(p.Origin)
	}
	if !utf8.ValidString(text) {
		return p.WithFix("save the file as UTF-8")
	}
	if at := slashCommentPattern.FindStringIndex(text); at != nil {
		return p.WithFix("start comments with #; line %d starts with //", 1+strings.Count(text[:at[0]], "\n"))
	}
	if tab := strings.Index(text, "\n\t"); tab >= 0 {
		return p.WithFix("indent with spaces; line %d starts with a tab", 2+strings.Count(text[:tab], "\n"))
	}
	return p.WithFix("check the indentation and brackets from this line on, and quote values that hold \": \" or start with a symbol")
}

// aliasLine returns the first line on which *name is used as a value.
func aliasLine(text, name string) int {
	number := 0
	for line := range strings.Lines(text) {
		number++
		before, _, found := strings.Cut(line, "*"+name)
		before = strings.TrimSpace(before)
		if found && !strings.HasPrefix(before, "#") && (before == "" || strings.ContainsAny(before[len(before)-1:], ":-,[{")) {
			return number
		}
	}
	return 1
}

// ParseJSON returns the tree of a JSON object or array, or nil if text is anything else. It reads the escapes that the YAML
// parser refuses, such as surrogate pairs. It passes each node to locate, in order, with the offset at which the node starts.
func ParseJSON(text string, locate func(n *yaml.Node, offset int)) *yaml.Node {
	start := strings.TrimSpace(text)
	if (!strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[")) || !json.Valid([]byte(text)) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return nextJSON(text, decoder, locate)
}

func nextJSON(text string, decoder *json.Decoder, locate func(*yaml.Node, int)) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	locate(n, len(text)-len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n,:")))
	token, _ := decoder.Token() // the text is valid
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			n.Content = append(n.Content, nextJSON(text, decoder, locate))
		}
		_, _ = decoder.Token() // the closing bracket
	case string:
		n.Style, n.Value = yaml.DoubleQuotedStyle, token
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(token)
	}
	n.Tag = n.ShortTag()
	return n
}

// jsonWithLines is ParseJSON with a line number on each node.
func jsonWithLines(text string) *yaml.Node {
	line, counted := 1, 0
	return ParseJSON(text, func(n *yaml.Node, offset int) {
		line += strings.Count(text[counted:offset], "\n")
		n.Line, counted = line, offset
	})
}
