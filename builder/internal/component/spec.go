package component

import (
	"github.com/waybill-dev/waybill/builder/internal/expr"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// Spec is component.yaml. docs/components.md explains the fields.
type Spec struct {
	yamlfile.Header
	Namespace string                   `yaml:"namespace"`
	When      expr.Expr                `yaml:"when"`
	Switch    string                   `yaml:"switch"`
	Needs     []string                 `yaml:"needs"`
	Brings    []string                 `yaml:"brings"`
	After     []string                 `yaml:"after"`
	Labels    label.Catalogue          `yaml:"labels"`
	Uses      []string                 `yaml:"uses"`
	Example   map[string]string        `yaml:"example"`
	Checks    []Check                  `yaml:"checks"`
	Figures   []Figure                 `yaml:"figures"`
	Fixed     []Fixed                  `yaml:"fixed"`
	Images    map[string]expr.Template `yaml:"images"`
	release.Exceptions
	Secrets   []Secret      `yaml:"secrets"`
	Facts     []Fact        `yaml:"facts"`
	HostFiles []HostFile    `yaml:"hostFiles"`
	Fragments []Fragment    `yaml:"fragments"`
	Programs  []Program     `yaml:"programs"`
	Services  []Service     `yaml:"services"`
	Requires  []Requirement `yaml:"requires"`
}

// A Check is a rule across labels. It fails if When is true.
type Check struct {
	When     expr.Expr     `yaml:"when"`
	Label    string        `yaml:"label"`
	Severity string        `yaml:"severity"`
	Message  expr.Template `yaml:"message"`
	Fix      expr.Template `yaml:"fix"`
	Origin   yamlfile.Origin
}

// A Figure is a computed number that the bundle records for people to read.
type Figure struct {
	Name        string    `yaml:"name"`
	Value       expr.Expr `yaml:"value"`
	Description string    `yaml:"description"`
}

// Fixed is a setting that must not change in a running cluster: a label, or what Pattern finds in a host file.
type Fixed struct {
	Name    string `yaml:"name"`
	File    string `yaml:"file"`
	Pattern string `yaml:"pattern"`
	Unless  string `yaml:"unless"`
	Reason  string `yaml:"reason"`
	Origin  yamlfile.Origin
}

// A Secret is one that the cluster's operator supplies.
type Secret struct {
	Name        expr.Template `yaml:"name"`
	Namespace   string        `yaml:"namespace"`
	Keys        []string      `yaml:"keys"`
	Description string        `yaml:"description"`
	When        expr.Expr     `yaml:"when"`
}

// ClusterScope is the Scope of a fact that objects read from a ConfigMap.
const ClusterScope = "cluster"

// A Fact is a value that differs by node or by cluster.
type Fact struct {
	Name        string        `yaml:"name"`
	Scope       string        `yaml:"scope"`
	Type        string        `yaml:"type"`
	Description string        `yaml:"description"`
	Default     expr.Template `yaml:"default"`
	Secret      bool          `yaml:"secret"`
	Namespace   string        `yaml:"namespace"`
	Optional    bool          `yaml:"optional"`
	When        expr.Expr     `yaml:"when"`
	Origin      yamlfile.Origin
}

// Placement says on which hosts an entry applies, and where it was declared.
type Placement struct {
	When   expr.Expr `yaml:"when"`
	Roles  []string  `yaml:"roles"`
	Origin yamlfile.Origin
}

// Body is where the text of a host file, a fragment or a program's flags comes from.
type Body struct {
	Template string  `yaml:"template"`
	File     string  `yaml:"file"`
	Content  *string `yaml:"content"`
}

// A HostFile is a file that the component owns on hosts.
type HostFile struct {
	Placement
	Body
	Path      expr.Template `yaml:"path"`
	FromImage *ImageFile    `yaml:"fromImage"`
	Mode      *bundle.Mode  `yaml:"mode"`
	Restarts  []string      `yaml:"restarts"`
}

// An ImageFile is a file in the image that has the key Image.
type ImageFile struct {
	Image string `yaml:"image"`
	Path  string `yaml:"path"`
}

// A Fragment adds to another component's file or program.
type Fragment struct {
	Placement
	Body
	Path    expr.Template `yaml:"path"`
	Program string        `yaml:"program"`
}

// A Program is a command line that fragments and a label can add to.
type Program struct {
	Placement
	Body
	Name     string   `yaml:"name"`
	Options  string   `yaml:"options"`
	Additive []string `yaml:"additive"`
}

// A Service is a systemd unit or a static pod.
type Service struct {
	Placement
	Name        string        `yaml:"name"`
	Manifest    string        `yaml:"manifest"`
	Health      expr.Template `yaml:"health"`
	Drain       bool          `yaml:"drain"`
	Optional    bool          `yaml:"optional"`
	DataVersion expr.Template `yaml:"dataVersion"`
}

// A Requirement is something that a host must already have.
type Requirement struct {
	Placement
	Kind string        `yaml:"kind"`
	Path expr.Template `yaml:"path"`
	Hint string        `yaml:"hint"`
}
