package image

import (
	"regexp"
	"strings"
)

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
