package render

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/builder/internal/secret"
	"github.com/waybill-dev/waybill/builder/internal/slot"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A trialSet is the facts in a chart's values, with their trials. It is empty for a chart that has none.
type trialSet struct {
	facts  []bundle.Fact
	trials []slot.Trial
	// values returns what Waybill adds to a component's values in a trial. It is nil if no label of the component holds a fact.
	values func(slot.Trial) *helm.Values
}

// trialsOf returns the trials for a part. It reports the placeholders in its values that are malformed or not declared.
func (r *renderer) trialsOf(p *part, flags map[string][]string) (set trialSet, problems problem.List) {
	used := r.factsInLabels(p, flags)
	if used != nil {
		plain := r.request(p, r.plan.Cluster, flags)
		set.values = func(trial slot.Trial) *helm.Values {
			facts := resolve.StandIns(trial)
			return r.withFilledFlags(withLabelFacts(plain, r.plan.Cluster, facts), facts).Values
		}
	}
	for _, text := range p.Chart.Placeholders(p.Values) {
		names, more := slot.Names(p.Origin, "a value of "+p.Name, text, r.plan.Facts, nil)
		used = append(used, names...)
		// The values of a component with host files may hold a node's facts. If one reaches an object, it is reported there.
		if p.Kind == "" {
			problems.Add(more...)
		}
	}
	for _, f := range r.plan.Facts {
		if !slices.Contains(used, f.Name) {
			continue
		}
		set.facts = append(set.facts, f)
		if !slot.CanVary(f) {
			problems.Add(problem.Errorf(p.Origin, "the build finds no two values to try for the fact %s in %s", f.Name, p.Name).
				WithFix("give the fact an `example` that matches its pattern, and a different `default`; or make it an enum"))
		}
	}
	if set.facts != nil {
		set.trials = slot.Trials(set.facts)
	}
	return set, problems
}

// request returns what a chart's templates see in a trial. Every trial's request is made here.
func (s trialSet) request(request helm.Request, trial slot.Trial) helm.Request {
	request.Facts = trial.Typed(s.facts)
	if s.values != nil {
		request.Values = s.values(trial)
	}
	return request
}

// others returns the requests that a recipe must still render once it is trimmed: one in which every fact differs from the first
// trial's, and one for each further member of an enum.
func (s trialSet) others(request helm.Request) (requests []helm.Request) {
	for i := 1; i < len(s.trials); i++ {
		if i == 1 || slices.ContainsFunc(s.facts, func(f bundle.Fact) bool { return len(f.Values) > 2 }) {
			requests = append(requests, s.request(request, s.trials[i]))
		}
	}
	return requests
}

// failedWith is like failed, and says which facts had values that the build made up.
func (p *part) failedWith(s trialSet, err error) *rendered {
	out := p.failed(err)
	var names []string
	for _, f := range s.facts {
		if value := s.trials[0][f.Name]; value != f.Example && value != f.Default {
			names = append(names, f.Name)
		}
	}
	if names != nil {
		out.problems[0] = out.problems[0].WithFix("correct the template or its values; if it refuses the trial value of %s, "+
			"give that fact an `example` or a narrower type", strings.Join(names, " or "))
	}
	return out
}

// placeSlots gives each field that a fact reaches its placeholders, and escapes the others.
func (s trialSet) placeSlots(out *rendered, first *secret.Rendering) problem.List {
	texts, problems := s.findSlots(out, first)
	for _, o := range first.Objects {
		yamlfile.Walk(o.Node, func(n *yaml.Node) {
			if text, isSlot := texts[n]; isSlot {
				n.Tag, n.Value = "!!str", text
			} else if !first.GeneratesNode(n) {
				slot.Escape(n)
			}
		})
	}
	return problems
}

// findSlots renders a chart's other trials, and returns the text of each field that a fact reaches.
func (s trialSet) findSlots(out *rendered, first *secret.Rendering) (map[*yaml.Node]string, problem.List) {
	if s.facts == nil || first.Problems.Failed() {
		return nil, nil
	}
	chart := first.Chart()
	chart.Request.CheckSchema, chart.Request.IsTrial, chart.Request.Cache = false, true, new(helm.Cache)
	c := slot.Chart{
		Facts: s.facts, Trials: s.trials, First: first.Output, IsPrivate: first.IsPrivate,
		Render: func(trial slot.Trial, watchTests bool) (*helm.Output, error) {
			request := s.request(chart.Request, trial)
			request.WatchTests = watchTests
			return secret.RenderOnce(secret.Chart{Files: chart.Files, Request: request})
		},
		IsGenerated: func(f slot.Field) bool {
			return first.GeneratesAt(secret.Location{Template: f.Template, Index: f.Index, Path: f.Path})
		},
	}
	found, problems := c.Find()
	if problems != nil {
		return nil, problems
	}
	if out.texts == nil {
		out.texts, out.except = slot.Texts{}, found.Except
	}
	maps.Copy(out.texts, found.Texts)
	texts := map[*yaml.Node]string{}
	for _, e := range found.Edits {
		o := first.ObjectAt(e.Template, e.Index)
		if o == nil || object.At(o.Node, e.Path) == nil || object.At(o.Node, e.Path).Value != e.Old {
			problems.Add(problem.Errorf(e.Template, "the field %s holds a fact, and differs from one build to the next",
				strings.Join(e.Path, ".")).WithFix("set the chart's value for what is random in it"))
			continue
		}
		texts[object.At(o.Node, e.Path)] = e.New
	}
	return texts, problems
}

// hasOwnHooks reports whether an upgrade renders any hook differently from an install.
func hasOwnHooks(install, upgrade *secret.Rendering) bool {
	return slices.ContainsFunc(slices.Concat(install.Objects, upgrade.Objects), func(o *object.Object) bool {
		return eventsAt(o, "upgrade") != "" && install.Documents[o.Origin] != upgrade.Documents[o.Origin]
	})
}

// addSlotTexts takes over what a component's trials have found.
func (out *Output) addSlotTexts(r *rendered) {
	maps.Copy(out.Slots.Texts, r.texts)
	for i, f := range out.Slots.Facts {
		if values := r.except[f.Name]; values != nil {
			out.Slots.Facts[i].Except = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Except, values))))
		}
	}
}
