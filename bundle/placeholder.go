package bundle

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

const (
	placeholderOpen  = "((fact:"
	placeholderClose = "))"
)

// Fill replaces each placeholder in text, written ((fact:NAME)) or
// ((fact:NAME|FILTER|…)), with what value returns for that fact among facts.
// ((fact:)) stands for the text ((fact: itself.
// It refuses a value that the fact's type forbids, and text that no filter quotes.
// docs/components.md lists the filters.
func Fill(text string, facts []Fact, value func(Fact) (string, error)) (string, error) {
	var out strings.Builder
	for rest := text; ; {
		before, after, found := strings.Cut(rest, placeholderOpen)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		done := text[:len(text)-len(after)]
		body, after, closed := strings.Cut(after, placeholderClose)
		filled, err := placeholderOpen, error(nil)
		switch {
		case !closed || strings.Contains(body, "\n"):
			err = fmt.Errorf("%s is not closed by %s", placeholderOpen, placeholderClose)
		case body != "":
			filled, err = fillOne(body, done, facts, value)
		}
		if err != nil {
			return "", fmt.Errorf("line %d: %w", strings.Count(done, "\n")+1, err)
		}
		if out.Len()+len(filled) > maxFileSize {
			return "", fmt.Errorf("its facts fill it past the limit of %d MiB", maxFileSize>>20)
		}
		out.WriteString(filled)
		rest = after
	}
}

// fillOne fills the placeholder with that body, which follows the text before.
func fillOne(body, before string, facts []Fact, value func(Fact) (string, error)) (string, error) {
	filters := strings.Split(body, "|")
	name := filters[0]
	const maxFilters = 4
	if len(filters) > 1+maxFilters {
		return "", fmt.Errorf("fact %s: more than %d filters", name, maxFilters)
	}
	i := slices.IndexFunc(facts, func(f Fact) bool { return f.Name == name })
	if i < 0 {
		return "", fmt.Errorf("no component declares the fact %q", name)
	}
	fact := facts[i]
	text, err := value(fact)
	if err != nil {
		return "", err
	}
	if err := fact.Check(text); err != nil {
		return "", fmt.Errorf("fact %s: %w", name, err)
	}
	safe, kind := fact.Type != "text", fact.Type
	for _, filter := range filters[1:] {
		if quoted, ok := quote(filter, text); ok {
			text, safe = quoted, true
		} else if reshaped, ok := reshape(filter, kind, text, before); ok {
			text = reshaped
		} else {
			return "", fmt.Errorf("fact %s: there is no filter %q for a fact of type %s", name, filter, kind)
		}
		kind = "text"
	}
	if !safe {
		return "", fmt.Errorf("fact %s is text, so it needs one of the filters url, unit, env, json or shell", name)
	}
	return text, nil
}

// quote makes text safe for one kind of file.
func quote(filter, text string) (string, bool) {
	switch filter {
	case "url": // any part of a URL
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), true
	case "unit": // between double quotes in a unit's command line
		return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`, `$`, `$$`).Replace(text), true
	case "env": // between double quotes in an EnvironmentFile or a shell script
		return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`").Replace(text), true
	case "json": // between double quotes in JSON, YAML or TOML
		return strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text), true
	case "shell": // a whole word
		return "'" + strings.ReplaceAll(text, `'`, `'\''`) + "'", true
	}
	return "", false
}

// reshape applies a filter that extracts a part of a value, or that formats each member of a list.
func reshape(filter, kind, text, before string) (string, bool) {
	filter, form, _ := strings.Cut(filter, ":")
	switch {
	case kind == "ip" && filter == "host":
		return urlHost(text), true
	case kind == "url":
		return urlPart(filter, text)
	case kind == "members" && filter == "join":
		return eachMember(text, form, ","), true
	case kind == "members" && filter == "lines":
		indent := strings.TrimSuffix(before, placeholderOpen)
		return eachMember(text, form, "\n"+indent[len(strings.TrimRight(indent, " \t")):]), true
	}
	return "", false
}

func urlPart(part, text string) (string, bool) {
	u, err := url.Parse(text)
	if err != nil {
		return "", false
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	value, ok := map[string]string{
		"hostname": u.Hostname(),
		"port":     port,
		"hostport": urlHost(u.Hostname()) + ":" + port,
	}[part]
	return value, ok
}

func urlHost(address string) string {
	if strings.Contains(address, ":") {
		return "[" + address + "]"
	}
	return address
}

func eachMember(members, form, separator string) string {
	var items []string
	for member := range strings.SplitSeq(members, ",") {
		name, address, _ := strings.Cut(member, "=")
		items = append(items, strings.NewReplacer("{name}", name, "{ip}", address, "{host}", urlHost(address)).Replace(form))
	}
	return strings.Join(items, separator)
}
