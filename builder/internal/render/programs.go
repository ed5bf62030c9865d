package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/problem"
)

// programs returns the arguments of each program in a group. The cluster's group has no role, and gets the entries that apply to every
// role.
func (r *renderer) programs(group resolve.Group) (map[string][]string, problem.List) {
	var (
		problems problem.List
		programs []component.Program
	)
	own, added := map[string]host.Fragment{}, map[string][]host.Fragment{}
	for _, p := range r.parts {
		var batch batch
		for _, program := range p.Programs {
			if program.Applies(group.Role, group) {
				batch.add(program.Body, func(text string) {
					if first, taken := own[program.Name]; taken {
						problems.Add(problem.Errorf(program.Origin, "%s and %s both own the program %s",
							first.Component, p.Name, program.Name).
							WithFix("make one of them a fragment"))
					}
					own[program.Name] = host.Fragment{Text: text, Component: p.Name, Origin: program.Origin}
					programs = append(programs, program)
				})
			}
		}
		for _, f := range p.Fragments {
			if f.Program != "" && f.Applies(group.Role, group) {
				batch.add(f.Body, func(text string) {
					added[f.Program] = append(added[f.Program], host.Fragment{Text: text, Component: p.Name, Origin: f.Origin})
				})
			}
		}
		problems.Add(r.renderBatch(p, group, nil, batch)...)
	}

	flags := map[string][]string{}
	for _, program := range programs {
		typed, _ := group.Typed(program.Options)
		options, _ := escapeFacts(typed, group).([]string)
		var more problem.List
		fragments := slices.Insert(added[program.Name], 0, own[program.Name])
		flags[program.Name], more = host.Arguments(program.Name, fragments, program.Additive, options)
		problems.Add(more...)
	}
	if group.Name != "" && !problems.Failed() {
		isOwned := func(name string) bool { return flags[name] != nil || own[name].Component != "" }
		problems.Add(checkFragmentTargets(added, group, isOwned)...)
	}
	return flags, problems
}

// A batch holds the texts of one component, so that one run of the template engine can render them all.
type batch struct {
	bodies    []component.Body
	callbacks []func(text string)
}

func (b *batch) add(body component.Body, callback func(text string)) {
	b.bodies, b.callbacks = append(b.bodies, body), append(b.callbacks, callback)
}

// renderBatch renders the texts of the batch, and passes each to its callback, in order.
func (r *renderer) renderBatch(p *part, group resolve.Group, flags map[string][]string, b batch) problem.List {
	outputs := make([]string, len(b.bodies))
	var (
		templates []helm.File
		indexes   []int
	)
	for i, body := range b.bodies {
		text := helm.File{Name: body.Template, Text: string(p.Chart[body.Template+body.File])}
		if body.Content != nil {
			text = helm.File{Name: fmt.Sprintf("component.yaml#content-%d", i+1), Text: *body.Content}
		}
		outputs[i] = text.Text
		if body.File == "" && strings.Contains(text.Text, "{{") {
			templates, indexes = append(templates, text), append(indexes, i)
		}
	}
	if templates != nil {
		rendered, err := r.renderTexts(p, group, flags, templates)
		if err != nil {
			return problem.List{problem.Errorf(p.Origin, "rendering the host files of %s: %v", p.Name, err).
				WithFix("correct the template; it sees only the labels that the component declares or `uses`")}
		}
		for j, i := range indexes {
			outputs[i] = rendered[j]
		}
	}
	for i, callback := range b.callbacks {
		callback(outputs[i])
	}
	return nil
}

func (r *renderer) renderTexts(p *part, group resolve.Group, flags map[string][]string, templates []helm.File) ([]string, error) {
	texts, err := p.texts()
	if err != nil {
		return nil, err
	}
	return texts.Render(r.request(p, group, flags), templates)
}
