package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Fact is a value that differs by node or by cluster. Host files hold a
// placeholder for it, which the node fills.
type Fact struct {
	Name string `json:"name"`
	// Type limits the values. Except for text, they need no escaping in a unit, a command line or a quoted YAML or TOML string.
	//   - "name" is a lower-case DNS name.
	//   - "ip" is an IPv4 or IPv6 address.
	//   - "url" is an http or https URL with only a host and a port.
	//   - "members" is a list of hosts, written name=address,name=address.
	//   - "text" is one line of any text. Its placeholders need a quoting filter.
	Type        string `json:"type"`
	Description string `json:"description"`
	// Default may hold placeholders. A fact with no default must be given.
	Default string `json:"default,omitempty"`
	// Secret keeps the value out of logs and diffs.
	Secret bool `json:"secret,omitempty"`
}

const maxFactLength = 4096

var dnsNamePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)

// Check returns an error if value is not valid for the fact. The error does not quote the value.
func (f Fact) Check(value string) error {
	if len(value) > maxFactLength {
		return fmt.Errorf("it is longer than %d bytes", maxFactLength)
	}
	switch f.Type {
	case "name":
		if !isDNSName(value) {
			return errors.New("want a lower-case DNS name, such as worker-1")
		}
	case "ip":
		if !isAddress(value) {
			return errors.New("want an IP address, such as 192.0.2.10")
		}
	case "url":
		if !isEndpoint(value) {
			return errors.New("want a URL with only a host and a port, such as https://api.example.com:6443")
		}
	case "members":
		for member := range strings.SplitSeq(value, ",") {
			if name, address, _ := strings.Cut(member, "="); !isDNSName(name) || !isAddress(address) {
				return errors.New("want names with IP addresses, such as cp-1=192.0.2.1,cp-2=192.0.2.2")
			}
		}
	case "text":
		if !utf8.ValidString(value) || strings.ContainsFunc(value, isLineBreakOrControl) {
			return errors.New("want one line of UTF-8 text, with no control characters")
		}
	default:
		return fmt.Errorf("its type %q is not name, ip, url, members or text", f.Type)
	}
	return nil
}

func isLineBreakOrControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }

func isDNSName(s string) bool { return len(s) <= 253 && dnsNamePattern.MatchString(s) }

func isAddress(s string) bool {
	address, err := netip.ParseAddr(s)
	return err == nil && address.Zone() == ""
}

func isEndpoint(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") &&
		strings.TrimSuffix(s, "/") == u.Scheme+"://"+u.Host &&
		(isAddress(u.Hostname()) || isDNSName(strings.ToLower(u.Hostname())))
}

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
