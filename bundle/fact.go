package bundle

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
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
