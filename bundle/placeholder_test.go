package bundle_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"
	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/bundle"
)

func fill(text string, kind string, value string) (string, error) {
	return bundle.Fill(text, []bundle.Fact{{Name: "f", Type: kind}}, func(bundle.Fact) (string, error) { return value, nil })
}

func TestFill(t *testing.T) {
	for _, test := range []struct {
		text        string
		kind        string
		value, want string
	}{
		{"a ((fact:f)) b", "name", "worker-1", "a worker-1 b"},
		{"((fact:f|host)):80", "ip", "2001:db8::1", "[2001:db8::1]:80"},
		{"((fact:f|hostport))", "url", "https://api.example.com", "api.example.com:443"},
		{"((fact:f|join:{name}@{ip}))", "members", "a=192.0.2.1,b=192.0.2.2", "a@192.0.2.1,b@192.0.2.2"},
		{"  ((fact:f|lines:- {name}))", "members", "a=192.0.2.1,b=192.0.2.2", "  - a\n  - b"},
		{"((fact:f|unit))", "text", `100%"$\`, `100%%\"$$\\`},
		{"((fact:f|json))", "text", "((fact:f))", "((fact:f))"},
	} {
		if got, err := fill(test.text, test.kind, test.value); got != test.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", test.text, got, err, test.want)
		}
	}
}

func TestFillRefuses(t *testing.T) {
	for _, test := range []struct {
		text        string
		kind        string
		value, want string
	}{
		{"((fact:f))", "text", "secret", "needs one of the filters"},
		{"((fact:f|env))", "text", "secret\nExecStart=/bin/sh", "one line"},
		{"((fact:f))", "name", "secret; reboot", "DNS name"},
		{"((fact:f))", "url", "https://user:secret@example.com", "only a host and a port"},
		{"((fact:f|port))", "name", "secret", "no filter"},
		{"\n((fact:g))", "name", "secret", `line 2: no component declares the fact "g"`},
		{"((fact:f\n))", "name", "secret", "not closed"},
	} {
		if _, err := fill(test.text, test.kind, test.value); err == nil || !strings.Contains(err.Error(), test.want) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q without the value", test.text, err, test.want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", " ", `"`, `'`, `\`, "$", "`", "%", "+", "é", "#", "(", "((fact:", "f", "))"})
	word := func(text string) string {
		return must(shell.Fields(text, func(string) string { return "expanded" }))[0]
	}
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(pieces, 1, 20).Draw(t, "value"), "")
		filled := func(text string) string { return must(fill(text, "text", value)) }
		var fromJSON string
		must(0, json.Unmarshal([]byte(filled(`"((fact:f|json))"`)), &fromJSON))
		for filter, got := range map[string]string{
			"json": fromJSON, "url": must(url.PathUnescape(filled("((fact:f|url))"))),
			"shell": word(filled("((fact:f|shell))")), "env": word(filled(`"((fact:f|env))"`)),
			"escape": filled(strings.ReplaceAll(value, "((fact:", "((fact:))")),
		} {
			if got != value {
				t.Fatalf("%s: got %q, want %q", filter, got, value)
			}
		}
	})
}

// FuzzFill checks that no fact can add a line to a host file, except through the filter "lines".
func FuzzFill(f *testing.F) {
	f.Add("a=((fact:f|env)) ((fact:))", "text", `"$x`)
	f.Add("((fact:f|join:{name}={host}|shell))", "members", "a=192.0.2.1,b=2001:db8::1")
	f.Add("((fact:f|hostport))", "url", "https://api.example.com:6443")
	f.Fuzz(func(t *testing.T, text, kind, value string) {
		got, err := fill(text, kind, value)
		if err == nil && !strings.Contains(text, "lines") && strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q with %q gives %q", text, value, got)
		}
	})
}
