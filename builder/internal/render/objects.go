package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/overlay"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/internal/problem"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

const maxManifestSize = 32 << 20

func (r *renderer) objects(p *part, flags map[string][]string) (objects []*object.Object, problems problem.List) {
	switch {
	case p.Kustomization != "":
		objects, problems = overlay.Build(p.Kustomization, p.Origin)
	case p.Manifests != nil:
		objects, problems = readManifests(p.Manifests)
	default:
		objects, problems = r.chartObjects(p, flags)
	}
	for _, o := range objects {
		o.Component = p.Name
	}
	objects, more := settleHooks(objects, p.Exceptions)
	return objects, append(problems, more...)
}

func readManifests(files []string) (objects []*object.Object, problems problem.List) {
	for _, file := range files {
		text, more := textfile.ReadFile(file, maxManifestSize)
		if more == nil {
			var found []*object.Object
			found, more = object.Parse(file, text)
			objects = append(objects, found...)
			if found == nil && more == nil {
				more.Add(problem.Warnf(file, "it holds no object").WithFix("check that it was saved whole, or remove it"))
			}
		}
		problems.Add(more...)
	}
	return objects, problems
}

func (r *renderer) chartObjects(p *part, flags map[string][]string) (objects []*object.Object, problems problem.List) {
	out, err := p.Chart.Render(r.request(p, r.plan.Cluster, flags))
	if err != nil {
		return nil, problem.List{problem.Errorf(p.Origin, "rendering %s: %v", p.Name, err).WithFix("correct the template or its values")}
	}
	for _, name := range slices.Sorted(maps.Keys(out.Documents)) {
		found, more := parseRendered(p.file(name), out.Documents[name])
		problems.Add(more...)
		if probes := out.Probes; probes != nil && probes[0][name] != probes[1][name] && more == nil {
			problems.Add(p.checkReproducible(found, p.file(name), probes[0][name], probes[1][name])...)
		}
		objects = append(objects, found...)
	}
	return objects, append(problems, p.offlineProblems(out)...)
}

// file names one of the part's files in messages.
func (p *part) file(name string) string {
	if p.Remote != nil {
		return path.Join(p.Name, name)
	}
	return path.Join(p.Dir, name)
}

// parseRendered is object.Parse for text whose lines are not the template's.
func parseRendered(template, text string) ([]*object.Object, problem.List) {
	objects, problems := object.Parse(template, isolateSeparators(text))
	for _, o := range objects {
		o.Origin = template
	}
	for i, p := range problems {
		problems[i].Origin = template
		problems[i].Message = "line " + strings.TrimPrefix(p.Origin, template+":") + " of its output: " + p.Message
	}
	return objects, problems
}

// isolateSeparators gives each --- a line of its own. Helm ends a document at any
// line that starts with it, and charts that trim the line break after it rely on that.
func isolateSeparators(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "---"); ok {
			out.WriteString("---\n")
			if line = strings.TrimLeft(rest, " \t\r\n"); strings.HasPrefix(line, "#") {
				continue
			}
		}
		out.WriteString(line)
	}
	return out.String()
}

// checkReproducible reports those of a template's objects that differ between two probes, and any that only the second has.
func (p *part) checkReproducible(objects []*object.Object, template, first, second string) problem.List {
	// What does not parse differs.
	before, _ := parseRendered(template, first)
	after, _ := parseRendered(template, second)
	var problems problem.List
	for i, o := range slices.Concat(objects, after[min(len(objects), len(after)):]) {
		switch {
		case i < len(before) && i < len(after) && yamlfile.Equal(before[i].Node, after[i].Node), isDroppedHook(o):
		case p.Exceptions.Allows(release.Nondeterministic, o.Kind(), o.Name()):
			problems.Add(problem.Notef(o.Origin, "%s is allowed to differ between builds, so the release's digest does too", o))
		default:
			problems.Add(problem.Errorf(o.Origin, "%s differs from one build to the next: its template uses random values, the clock, a generated certificate or a map's order", o).
				WithFix("set the chart's value for it or name an existing Secret; or add `allow: [%s/%s]` to the component, and accept a new digest each build",
					o.Kind(), o.Name()))
		}
	}
	return problems
}

// offlineProblems reports what the chart wanted from a cluster or the network, and did not get.
func (p *part) offlineProblems(out *helm.Output) problem.List {
	var problems problem.List
	for _, lookup := range out.Lookups {
		kind, name, _ := strings.Cut(lookup.Object, "/")
		if !p.Exceptions.Allows(release.Lookup, kind, name) {
			problems.Add(problem.Warnf(p.Origin, "%s calls `lookup` for %s (in %s), which finds nothing since a release is built without a cluster",
				p.Name, lookup.Object, strings.Join(lookup.Templates, " or ")).
				WithFix("check the objects that it renders instead; `allow: [%s/%s]` accepts them", kind, name))
		}
	}
	for _, reference := range out.UncheckedSchemas {
		problems.Add(problem.Warnf(p.Origin, "the values of %s were not checked, as its schema refers to %s and a build fetches nothing", p.Name, reference).
			WithFix("check the values with `helm lint`"))
	}
	return problems
}
