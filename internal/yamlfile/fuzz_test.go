package yamlfile

import (
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/textfile"
)

// FuzzDecode takes any bytes the way that a release file goes.
func FuzzDecode(f *testing.F) {
	const header = "apiVersion: waybill.dev/v1\nkind: Sample\n"
	for _, seed := range []string{
		header + "name: a\ncount: 3\nitems: [{name: b, on: yes}]\n", header + "map: &m {a: b}\nfree: {<<: *m, c: *n}\n",
		"\xff\xfek\x00:\x00 \x00v\x00", `{"name": "\ud83d\ude00", "items": [null]}`, "\ufeffa: b\r\n---\r\n- c\r\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, problems := textfile.Decode("in", raw)
		if problems == nil {
			problems = DecodeText("in", text, "Sample", new(sample))
		}
		for _, p := range problems {
			if p.Origin == "" || p.Fix == "" {
				t.Errorf("a problem has no place or no fix: %v", p)
			}
		}
	})
}

type sample struct {
	Header
	Name  Text              `yaml:"name"`
	Count int               `yaml:"count"`
	On    bool              `yaml:"on"`
	Items []sample          `yaml:"items"`
	Map   map[string]string `yaml:"map"`
	Free  *yaml.Node        `yaml:"free"`
}
