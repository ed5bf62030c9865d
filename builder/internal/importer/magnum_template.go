package importer

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// The limits of one file, each far above real use.
const (
	maxTemplates = 1000
	maxLines     = 20_000
	maxDepth     = 100
)

type kind int

const (
	templateKind kind = iota
	clusterKind
	nodeGroupKind
)

// A template is one label set: a cluster template's, a cluster's or a node group's.
type template struct {
	name, origin string
	kind         kind
	// address is how Terraform refers to it.
	address string
	// parent names a cluster's template, and inherited is that template if the file has it.
	parent    string
	inherited *template
	merge     bool
	entries   []entry
}

// A role says how an entry was written, and so how it is read.
type role int

const (
	// pair is a label in a map.
	pair role = iota
	// joined is a k=v,k=v string in Value. It has no Name.
	joined
	// field is a template's own field that counts as a label.
	field
	// sibling is any other key next to `labels`.
	sibling
	// variable is a line of heat-params.
	variable
)

type entry struct {
	label.Setting
	role role
	// literal says that the reader has already found any variables, so a remaining $ is plain text.
	literal bool
	// isArgument says that a joined string is an argument that Magnum's client read.
	isArgument bool
}

func (t *template) add(e entry) { t.entries = append(t.entries, e) }

func (t *template) count(r role) int {
	n := 0
	for _, e := range t.entries {
		if e.role == r {
			n++
		}
	}
	return n
}

func (t *template) hasLabels() bool { return t.count(pair)+t.count(joined) > 0 }

// settings returns the labels in the order in which they take effect.
func (t *template) settings(known vocabulary) ([]label.Setting, problem.List) {
	own, problems := t.ownSettings(known)
	switch {
	case t.inherited != nil:
		parent := *t.inherited
		if t.hasLabels() && !t.merge && parent.hasLabels() {
			problems.Add(problem.Warnf(t.origin, "as in Magnum, its labels replace those of its template at %s", parent.origin).
				WithFix("to keep both, tell Magnum to merge them: set merge_labels, or give `openstack` the flag --merge-labels"))
			parent.entries = slices.DeleteFunc(slices.Clone(parent.entries), func(e entry) bool { return e.role != field })
		}
		inherited, more := parent.ownSettings(known)
		return append(inherited, own...), append(problems, more...)
	case t.kind != templateKind:
		problems.Add(problem.Notef(t.origin, "this is not a cluster template, so it lacks what its template sets, such as the pod network").
			WithFix("name the template's file and then this one under `extends` in a release file"))
	}
	return own, problems
}

func (t *template) ownSettings(known vocabulary) ([]label.Setting, problem.List) {
	var (
		set      = settingSet{known: known, at: map[string]int{}}
		problems problem.List
		skipped  []label.Setting
	)
	if len(t.entries) > 10*label.MaxLabels {
		return nil, problem.List{label.TooMany(t.origin)}
	}
	hasOthers := t.count(joined) > 1
	for _, e := range t.entries {
		switch e.role {
		case joined:
			labels, more := known.split(e, hasOthers)
			problems.Add(more...)
			for _, item := range labels {
				problems.Add(set.add(item)...)
			}
		case sibling:
			if known.Spec(e.Name) != nil {
				problems.Add(problem.Warnf(e.Origin, "it stands beside `labels` and not in it, so it is not read").WithLabel(e.Key()).
					WithFix("move it into `labels`, or remove it"))
			}
		case field:
			// A field that no component declares reaches no release, so its value need not be filled in.
			if known.Undeclared[e.Name] == nil || (e.Err == nil && label.FindBlank(e.Value) == nil) {
				problems.Add(set.add(e)...)
			}
		case variable:
			if !known.allowsVariable(e.Name) {
				skipped = append(skipped, e.Setting)
				continue
			}
			e.Name = e.Key()
			problems.Add(set.add(e)...)
		default:
			problems.Add(set.add(e)...)
		}
		if len(set.settings) > label.MaxLabels || len(problems) > label.MaxLabels {
			return nil, problem.List{label.TooMany(e.Origin)}
		}
	}
	return set.settings, append(problems, known.explainSkipped(skipped)...)
}

// A settingSet holds one setting for each label.
type settingSet struct {
	known    vocabulary
	settings []label.Setting
	at       map[string]int
}

func (s *settingSet) add(e entry) problem.List {
	spec := s.known.Spec(e.Name)
	e.Value = strings.TrimSpace(resolveBreaks(e.Value, spec))
	e.Err = cmp.Or(label.CheckLength(e.Value), e.Err)
	for _, blank := range []label.Blank{label.Placeholder, label.Template} {
		if e.Err == nil {
			e.Err = blank.In(e.Value)
		}
	}
	if e.Err == nil && !e.literal {
		e.Err = label.Variable.In(e.Value)
	}
	i, repeated := s.at[e.Key()]
	if !repeated {
		s.at[e.Key()], s.settings = len(s.settings), append(s.settings, e.Setting)
		return nil
	}
	first := &s.settings[i]
	switch {
	case cmp.Or(first.Err, e.Err) != nil:
		first.Err = cmp.Or(first.Err, e.Err)
	case isSame(first.Value, e.Value, spec):
	case e.role == joined && joinsRepeats(e.Value, spec):
		first.Value += "," + e.Value
		return problem.List{problem.Notef(first.Origin, "it is repeated, so its values are joined with a comma, as Magnum does").
			WithLabel(e.Key())}
	default:
		first.Err = &label.ValueError{
			Message: fmt.Sprintf("it is set twice, and could be %q as here or %q as at %s",
				label.Excerpt(label.Shown(e.Name, first.Value, spec)), label.Excerpt(label.Shown(e.Name, e.Value, spec)), e.Origin),
			Fix: "keep one of them, with the whole value",
		}
	}
	return nil
}

func isSame(a, b string, spec *label.Spec) bool {
	if a == b || spec == nil {
		return a == b
	}
	a, errA := spec.Canonical(a)
	b, errB := spec.Canonical(b)
	return errA == nil && errB == nil && a == b
}

// joinsRepeats reports whether joining the values of a repeated label with a comma, as Magnum does, gives a value that could work.
func joinsRepeats(next string, spec *label.Spec) bool {
	return spec == nil || spec.Type == label.List || (spec.Type == label.Flags && !strings.HasPrefix(next, "-"))
}

// addField records a field of a template, other than its labels.
func (t *template) addField(s label.Setting) {
	s.Value = strings.TrimSpace(s.Value)
	// The client prints - and None for a field that is not set.
	if s.Unset || (s.Err == nil && (s.Value == "" || s.Value == "-" || s.Value == "None")) {
		return
	}
	written := s.Key()
	s.Name = fieldName(written)
	switch {
	case written == "name":
		if s.Err == nil {
			t.name = s.Value
		}
	case written == "cluster_template", written == "cluster_template_id":
		t.kind, t.parent = clusterKind, s.Value
	case written == "cluster_id":
		t.kind = nodeGroupKind
	case written == "merge_labels":
		t.merge, _ = yamlfile.ParseBool(s.Value)
	case s.Name == "":
		t.add(entry{Setting: label.Setting{Name: written, Origin: s.Origin}, role: sibling})
	case slices.Contains(magnum().FalseMeansUnset, s.Name) && strings.EqualFold(s.Value, "false"):
	default:
		t.add(entry{Setting: s, role: field, literal: true})
	}
}

//go:embed magnum.yaml
var magnumFile string

// magnumNames is magnum.yaml, which explains the fields.
type magnumNames struct {
	Fields          map[string][]string `yaml:"fields"`
	GenericFields   []string            `yaml:"genericFields"`
	FalseMeansUnset []string            `yaml:"falseMeansUnset"`
	LongRows        []string            `yaml:"longRows"`
	Switches        []string            `yaml:"switches"`
	OffSwitches     map[string]string   `yaml:"offSwitches"`
	NodeLabels      []string            `yaml:"nodeLabels"`
	HeatVariables   map[string]string   `yaml:"heatVariables"`
	HeatOnly        *regexp.Regexp      `yaml:"heatOnly"`
}

var magnum = sync.OnceValue(func() *magnumNames {
	var names magnumNames
	if err := yaml.Unmarshal([]byte(magnumFile), &names); err != nil {
		panic(err) // the file is embedded, and every test reads it
	}
	return &names
})

// fieldName returns the API's name for a template field that counts as a label, or "" for any other field.
func fieldName(written string) string {
	written = label.Key(written)
	for name, aliases := range magnum().Fields {
		if name == written || slices.Contains(aliases, written) {
			return name
		}
	}
	return ""
}
