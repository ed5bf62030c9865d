package component

import (
	"io/fs"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/expr"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

const externalFile = "external.yaml"

// External describes what Magnum has and no built-in component provides.
type External struct {
	// Labels holds the labels that no built-in component declares, by name.
	Labels map[string]*label.Undeclared
	Charts []UpstreamChart
}

// An UpstreamChart is a project's own chart, which an import adds where Label has Value. charts/external.yaml explains the fields.
type UpstreamChart struct {
	Label         string `yaml:"label"`
	Value         string `yaml:"value"`
	Becomes       string `yaml:"becomes"`
	UsedIfPresent bool   `yaml:"usedIfPresent"`

	Name         string `yaml:"name"`
	Chart        string `yaml:"chart"`
	Version      string `yaml:"version"`
	VersionLabel string `yaml:"versionLabel"`
	Namespace    string `yaml:"namespace"`

	Renames map[string]string `yaml:"renames"`
	Keeps   []string          `yaml:"keeps"`
	Takes   []string          `yaml:"takes"`
	Values  []struct {
		When expr.Expr     `yaml:"when"`
		YAML expr.Template `yaml:"yaml"`
	} `yaml:"values"`

	Warning   string `yaml:"warning"`
	Fix       string `yaml:"fix"`
	Successor string `yaml:"successor"`
	Origin    yamlfile.Origin
}

// LoadExternal reads external.yaml, which is beside the folders of the built-in components.
func LoadExternal(fsys fs.FS) (External, problem.List) {
	const origin = "charts/" + externalFile
	text, err := fs.ReadFile(fsys, externalFile)
	if err != nil {
		return External{}, problem.List{problem.Errorf(origin, "%v", err)}
	}
	var file struct {
		LabelsByStatus map[string]map[string]*label.Undeclared `yaml:"labels"`
		Charts         []UpstreamChart                         `yaml:"charts"`
	}
	root, problems := yamlfile.ParseOne(origin, string(text))
	d := yamlfile.Decoder{File: origin, Problems: problems}
	d.Decode("the file", root, &file)
	external := External{Labels: map[string]*label.Undeclared{}, Charts: file.Charts}
	for status, labels := range file.LabelsByStatus {
		for name, l := range labels {
			l.Status, external.Labels[name] = status, l
		}
	}
	return external, d.Problems
}

// ChartFor returns the upstream chart that a label's canonical value asks for, or nil.
func (e External) ChartFor(name, value string) *UpstreamChart {
	if i := slices.IndexFunc(e.Charts, func(c UpstreamChart) bool { return c.Label == name && c.Value == value }); i >= 0 {
		return &e.Charts[i]
	}
	return nil
}
