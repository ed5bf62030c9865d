package magnum

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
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

// A Template is one label set: a cluster template's, a cluster's or a node group's.
type Template struct {
	Name, Origin string

	kind kind
	// address is how Terraform refers to it.
	address string
	// parent names a cluster's template, and inherited is that template if the file has it.
	parent    string
	inherited *Template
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
	// field is a template's own field that counts as a label, such as network_driver.
	field
	// beside is any other key next to `labels`.
	beside
	// variable is a line of heat-params.
	variable
)

type entry struct {
	label.Setting
	role role
	// literal says that the form has dealt with $ already, so what is left of it is text.
	literal bool
	// isArgument says that a joined string is the argument of a --labels that Magnum's client read.
	isArgument bool
}

func (t *Template) add(e entry) { t.entries = append(t.entries, e) }

func (t *Template) count(r role) int {
	n := 0
	for _, e := range t.entries {
		if e.role == r {
			n++
		}
	}
	return n
}

func (t *Template) hasLabels() bool { return t.count(pair)+t.count(joined) > 0 }

// Settings returns the labels in the order in which they take effect. known holds what components declare.
func (t *Template) Settings(known label.Catalogue) ([]label.Setting, problem.List) {
	own, problems := t.ownSettings(vocabulary{known})
	switch {
	case t.inherited != nil:
		parent := *t.inherited
		if t.hasLabels() && !t.merge && parent.hasLabels() {
			problems.Add(problem.Warnf(t.Origin, "as in Magnum, its labels replace those of its template at %s", parent.Origin).
				WithFix("set merge_labels, or pass --merge-labels, to keep both"))
			parent.entries = slices.DeleteFunc(slices.Clone(parent.entries), func(e entry) bool { return e.role != field })
		}
		inherited, more := parent.ownSettings(vocabulary{known})
		return append(inherited, own...), append(problems, more...)
	case t.kind != templateKind:
		problems.Add(problem.Notef(t.Origin, "this is no cluster template, so it lacks what its template sets, such as network_driver").
			WithFix("name the template's file and then this one under `extends` in a release file"))
	}
	return own, problems
}

func (t *Template) ownSettings(known vocabulary) ([]label.Setting, problem.List) {
	var (
		set      = settingSet{known: known, at: map[string]int{}}
		problems problem.List
		skipped  []label.Setting
	)
	if len(t.entries) > 10*label.MaxLabels {
		return nil, problem.List{label.TooMany(t.Origin)}
	}
	several := t.count(joined) > 1
	for _, e := range t.entries {
		switch e.role {
		case joined:
			pieces, more := known.split(e, several)
			problems.Add(more...)
			for _, piece := range pieces {
				problems.Add(set.add(piece)...)
			}
		case beside:
			if known.spec(e.Name) != nil {
				problems.Add(problem.Warnf(e.Origin, "it stands beside `labels` and not in it, so it is not read").WithLabel(e.Key()).
					WithFix("move it into `labels`, or remove it"))
			}
		case variable:
			if !known.allowsVariable(e.Name) {
				skipped = append(skipped, e.Setting)
				continue
			}
			e.Name = e.Key()
			fallthrough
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
	spec := s.known.spec(e.Name)
	e.Value = strings.TrimSpace(mendBreaks(e.Value, spec))
	e.Fault = cmp.Or(label.CheckLength(e.Value), e.Fault)
	for _, blank := range []label.Blank{label.Placeholder, label.Template} {
		if e.Fault == nil {
			e.Fault = blank.In(e.Value)
		}
	}
	if e.Fault == nil && !e.literal {
		e.Fault = label.Variable.In(e.Value)
	}
	i, repeated := s.at[e.Key()]
	if !repeated {
		s.at[e.Key()], s.settings = len(s.settings), append(s.settings, e.Setting)
		return nil
	}
	first := &s.settings[i]
	switch {
	case cmp.Or(first.Fault, e.Fault) != nil:
		first.Fault = cmp.Or(first.Fault, e.Fault)
	case isSame(first.Value, e.Value, spec):
	case e.role == joined && joinsRepeats(e.Value, spec):
		first.Value += "," + e.Value
		return problem.List{problem.Notef(first.Origin, "it is repeated, so its values are joined with a comma, as Magnum does").WithLabel(e.Key())}
	default:
		first.Fault = &label.ValueError{
			Message: fmt.Sprintf("it is set twice, and could be %q as here or %q as at %s",
				label.Excerpt(label.Shown(e.Name, first.Value, spec)), label.Excerpt(label.Shown(e.Name, e.Value, spec)), e.Origin),
			Fix: "keep one of them, with the whole value, or supply it with --set NAME=VALUE",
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

// joinsRepeats reports whether Magnum's way with a repeated key gives a value that could work.
func joinsRepeats(next string, spec *label.Spec) bool {
	return spec == nil || spec.Type == label.List || (spec.Type == label.Flags && !strings.HasPrefix(next, "-"))
}
