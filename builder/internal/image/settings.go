package image

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

var (
	flagPattern       = regexp.MustCompile(`^--?[a-zA-Z][\w.-]*$`)
	assignmentPattern = regexp.MustCompile(`^(-{0,2}[a-zA-Z_][\w.-]*)=`)
)

// list reads arguments and variables as settings of one scope, so that several of them may make up one name.
func (s *scanner) list(n *yaml.Node, c scope) {
	var settings []*setting
	flag := ""
	c.inMetadata = false
	for i, item := range n.Content {
		inner := c
		inner.at, inner.isInList = &location{parent: c.at, key: yamlfile.GetText(item, "name"), index: i, isItem: true}, true
		if scalar := scalarOf(item); scalar != nil {
			settings = append(settings, s.argument(scalar, flag, inner))
			flag = flagPattern.FindString(scalar.Value)
		} else if variable := s.variable(item, inner); variable != nil {
			settings = append(settings, variable)
		} else {
			settings = append(settings, s.parameter(item, inner)...)
			s.tree(item, inner)
		}
	}
	for _, v := range settings {
		c.aboutMachines = c.aboutMachines || (v.key.marksMachine && strings.HasPrefix(v.key.name, "-"))
	}
	c.isInList = true
	s.settings(settings, c)
}

// argument reads an item of a list: KEY=VALUE, the value of the flag before it, or one of the values of the list's own key.
func (s *scanner) argument(scalar *yaml.Node, flag string, c scope) *setting {
	v := s.setting(c.key, scalar, c.at, c)
	if assignment := assignmentPattern.FindStringSubmatch(v.text.value); assignment != nil && !strings.Contains(v.text.value, "\n") {
		flag, v.text = assignment[1], v.text.slice(len(assignment[0]), len(v.text.value))
	} else if flag == "" || strings.HasPrefix(v.text.value, "-") {
		return v
	}
	if k := s.key(flag); c.key.role != imageRole || k.saysImage {
		v.key = k
	}
	if strings.HasPrefix(flag, "--") || v.key.saysImage {
		v.at = &location{parent: &location{parent: c.at, startsText: true}, key: flag}
	}
	return v
}

// parameter reads the value and the default of an item that has more fields than a variable, if its name says image.
func (s *scanner) parameter(item *yaml.Node, c scope) []*setting {
	if !s.key(c.at.key).saysImage {
		return nil
	}
	var settings []*setting
	for _, name := range []string{"value", "default", "defaultValue"} {
		if value := scalarOf(yamlfile.Get(item, name)); value != nil {
			settings = append(settings, s.setting(s.key(c.at.key), value, &location{parent: c.at, key: name}, c))
		}
	}
	return settings
}

// variable reads an item with a name and a value, as in a container's env. It returns nil for any other.
func (s *scanner) variable(item *yaml.Node, c scope) *setting {
	if len(item.Content) != 4 || c.at.key == "" {
		return nil
	}
	if value := scalarOf(yamlfile.Get(item, "value")); value != nil {
		return s.setting(s.key(c.at.key), value, &location{parent: c.at, key: "value"}, c)
	}
	if yamlfile.Get(item, "valueFrom") != nil {
		return s.setting(s.key(c.at.key), yamlfile.NewText(""), c.at, c)
	}
	return nil
}

const (
	keyExpression   = `([a-zA-Z_][\w./-]*)`
	valueExpression = `["']?([^\s"';)}\]<]*[^\s"';)}\]<,])`
)

var (
	// headerPattern matches [section] and a key with nothing after it.
	headerPattern = regexp.MustCompile(`^\s*(?:\[+(.*?)\]+|(?:- )?["']?` + keyExpression + `["']?\s*(?::|[:=]?\s*\{))\s*$`)
	// linePattern matches a line that is one setting of a script, a unit, or a file in TOML, INI or a template of YAML.
	linePattern = regexp.MustCompile(`^\s*(?:- |export |local |readonly |Environment=)?["']?` + keyExpression +
		`["']?(=|\s*=\s*|:\s+)(["']?)([^\s"']*?)["']?\s*[,;\\]?\s*(?:\s#.*)?$`)
	// inlinePatterns match a setting among other words: a flag, a variable, a member in JSON, a Java property or an XML element.
	inlinePatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?:^|[\s"'\[,=])(--?[a-zA-Z][\w.-]*)=` + valueExpression),
		regexp.MustCompile(`(?:^|[\s"'\[,=])(--[a-zA-Z][\w.-]*?(?i:image|repo|repository|registry|tag|version|flavor))` +
			`(?:[ \t]+|["'], *)` + valueExpression),
		regexp.MustCompile(`\b([A-Z][A-Z0-9_]*)(?:=|:[-=])` + valueExpression),
		regexp.MustCompile(`"` + keyExpression + `"\s*:\s*"([^"]*)"`),
		regexp.MustCompile(`^\s*([\w.-]+(?:[._-]image|Image))[ \t]+(\S+)\s*$`),
		regexp.MustCompile(`<` + keyExpression + `>([^<\s]+)</`),
	}
)

// lines reads the settings in text that is not YAML. A header or a smaller indent starts a new scope.
func (s *scanner) lines(t *text, c scope) {
	var (
		settings       []*setting
		offset, indent int
		inner          = c
	)
	flush := func(header string) {
		for _, v := range settings {
			inner.aboutMachines = inner.aboutMachines || v.key.marksMachine
		}
		s.splits(settings, inner)
		for _, v := range settings {
			if !v.isPart {
				s.names(v, inner)
			}
		}
		settings, inner = nil, c.under(s.key(header), c.at)
	}
	for whole := range strings.Lines(t.value) {
		line := t.slice(offset, offset+len(strings.TrimRight(whole, "\r\n")))
		offset += len(whole)
		if strings.TrimSpace(whole) == "" || commentPattern.MatchString(whole) {
			continue
		}
		before := indent
		indent = len(whole) - len(strings.TrimLeft(whole, " \t"))
		if header := headerPattern.FindStringSubmatch(line.value); header != nil {
			flush(header[1] + header[2])
			continue
		}
		if trimmed := whole[indent:]; indent < before && !strings.HasPrefix(trimmed, "{{") && !strings.HasPrefix(trimmed, "- ") {
			flush("")
		}
		settings = s.appendSettings(settings, line, inner)
	}
	flush("")
}

func (s *scanner) appendSettings(settings []*setting, line *text, c scope) []*setting {
	add := func(name string, start, end int, isLoose bool) {
		at := &location{parent: c.at, key: name}
		settings = append(settings, &setting{key: s.key(name), text: line.slice(start, end), at: at, isLoose: isLoose})
	}
	if m := linePattern.FindStringSubmatchIndex(line.value); m != nil {
		name, operator, isQuoted := line.value[m[2]:m[3]], line.value[m[4]:m[5]], m[7] > m[6]
		if last := len(settings) - 1; name == "value" && last >= 0 && settings[last].key.name == "name" {
			name, settings = settings[last].text.value, settings[:last]
		}
		add(name, m[8], m[9], !isQuoted && operator != "=" && strings.Contains(operator, "="))
		if !isPattern(line.value[m[8]:m[9]]) && !strings.Contains(line.value[m[8]:m[9]], "=") {
			return settings
		}
	}
	if !mayHoldSettings(line.value) && !strings.Contains(strings.ToLower(line.value), "version") &&
		!strings.Contains(line.value, "flavor") {
		return settings
	}
	for _, pattern := range inlinePatterns {
		for _, m := range pattern.FindAllStringSubmatchIndex(line.value, -1) {
			add(line.value[m[2]:m[3]], m[4], m[5], false)
		}
	}
	return settings
}
