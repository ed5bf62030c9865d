package yamlfile

import (
	"strings"
	"testing"
)

func TestScalarsStayText(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1.30":                 "1.30",
		"b: &b {a: Off}\n<<: *b":  "Off",
		`{"a": "\ud83d\ude00"}`:   "😀",
		"a: |\n  ```\n  \u00a0\n": "```\n\u00a0\n",
	} {
		if root, problems := ParseOne("in", text); problems != nil || GetText(root, "a") != want {
			t.Errorf("%q gives %q; %v", text, GetText(root, "a"), problems)
		}
	}
}

func TestProblemsHaveTheirLineAndQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"# *hunter2\nname: a *hunter2\nmap: {password: *hunter2}": "in:5: error: not valid YAML: a value that starts with *",
		"map:\n\ta: hunter2":           "line 4 starts with a tab",
		"name: a\nname: hunter2":       `in:4: error: "name" is set twice`,
		"map:\n\u00a0\u00a0a: hunter2": "in:4: error: this line holds a no-break space",
		"name: hunter2\n```\n":         "in:4: error: this line holds a Markdown fence",
		"// note\nname: hunter2":       "line 3 starts with //",
		"names: hunter2":               `did you mean "name"?`,
		"items: hunter2":               "in:3: error: items must be a list",
		"free: &a [*a]":                "limit of 100 levels",
		"---\nname: a":                 "in:4: error: a second YAML document",
	} {
		got := DecodeText("in", "apiVersion: waybill.dev/v1\nkind: Sample\n"+text, "Sample", new(sample)).Error()
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestJSONWithSurrogatePairsKeepsItsLinesAndTypes(t *testing.T) {
	root, problems := ParseOne("in", "{\"a\": \"\\ud83d\\ude00\",\n\"b\": [1.30, null,\n\"true\"]}")
	want, _ := ParseOne("in", `{a: 😀, b: [1.30, null, "true"]}`)
	if problems != nil || !Equal(root, want) || Get(root, "b").Content[2].Line != 3 {
		t.Errorf("got %v, %v", root, problems)
	}
}
