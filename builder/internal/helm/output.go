package helm

import (
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/problem"
)

// Output is a rendered chart.
type Output struct {
	// Documents holds YAML by the path of its template.
	Documents map[string]string
	// Lookups holds what templates asked a cluster for. They got nothing.
	Lookups []Lookup
	// UncheckedSchemas holds the remote references for which a values schema was not applied.
	UncheckedSchemas []string
}

// Templates returns the paths of the templates, in order.
func (o *Output) Templates() []string { return slices.Sorted(maps.Keys(o.Documents)) }

// Objects reads a template's output as Helm does, which trims each document and ends it with
// a line break. That decides how a block scalar at its end reads. Every origin is the template's path.
func (o *Output) Objects(template string) (objects []*object.Object, problems problem.List) {
	rest, line := o.Documents[template], 0
	documents := releaseutil.SplitManifests(rest)
	names := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	for _, name := range names {
		before, after, _ := strings.Cut(rest, documents[name])
		line += strings.Count(before, "\n")
		// The second of two separators in a row stays on its document.
		found, more := object.Parse(template, strings.TrimPrefix(documents[name], "---")+"\n")
		for _, x := range found {
			x.Origin = template
		}
		for _, p := range more {
			within, _ := strconv.Atoi(strings.TrimPrefix(p.Origin, template+":")) // 0 is the document as a whole
			p.Origin, p.Message = template, "line "+strconv.Itoa(line+max(within, 1))+" of its output: "+p.Message
			problems.Add(p)
		}
		objects = append(objects, found...)
		rest, line = after, line+strings.Count(documents[name], "\n")
	}
	return objects, problems
}
