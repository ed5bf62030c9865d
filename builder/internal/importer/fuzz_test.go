package importer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/waybill-dev/waybill/builder/internal/label"
)

// known stands in for what components declare.
var known = label.Known{Undeclared: map[string]*label.Undeclared{"availability_zone": {}}, Declared: label.Catalogue{
	"kube_tag":               {Type: label.Tag},
	"network_driver":         {Type: label.String},
	"http_proxy":             {Type: label.Proxy},
	"pod_network_cidr":       {Type: label.CIDR},
	"kubelet_options":        {Type: label.Flags},
	"admission_control_list": {Type: label.List},
	"auto_healing_enabled":   {Type: label.Bool},
	"oidc_username_prefix":   {Type: label.String},
	"grafana_admin_passwd":   {Type: label.Secret},
}}

// fuzzForm seeds a reader with the fixtures that match, and checks that whatever it reads is labels or a placed problem.
func fuzzForm(f *testing.F, read reader, patterns ...string) {
	for _, pattern := range patterns {
		files, _ := filepath.Glob(filepath.Join("../../../test/labels/testdata", pattern))
		if files == nil {
			f.Fatalf("no fixture matches %s", pattern)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(string(text))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r") {
			return // textfile lets none of that through
		}
		templates, problems := read("in", text)
		if len(templates) > 0 && !problems.Failed() {
			chosen, more := templates.choose(templates.names()[0])
			problems.Add(more...)
			if chosen != nil {
				settings, more := chosen.settings(vocabulary{known})
				problems.Add(more...)
				if slices.ContainsFunc(settings, func(s label.Setting) bool { return !strings.HasPrefix(s.Origin, "in") }) {
					t.Errorf("a label has no origin: %v", settings)
				}
			}
		}
		for _, p := range problems {
			if !strings.HasPrefix(p.Origin, "in") || p.Message == "" {
				t.Errorf("a problem has no place or no message: %v", p)
			}
		}
	})
}

func FuzzRead(f *testing.F)       { fuzzForm(f, readMagnum, "*") }
func FuzzLines(f *testing.F)      { fuzzForm(f, readLines, "*.labels") }
func FuzzCommands(f *testing.F)   { fuzzForm(f, readCommands, "*.sh") }
func FuzzTables(f *testing.F)     { fuzzForm(f, readTables, "*.table") }
func FuzzYAML(f *testing.F)       { fuzzForm(f, readYAML, "*.yaml", "*.json") }
func FuzzTerraform(f *testing.F)  { fuzzForm(f, readTerraform, "*.tf") }
func FuzzHeatParams(f *testing.F) { fuzzForm(f, readHeatParams, "*.heat-params") }
