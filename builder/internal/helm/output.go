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
	// Lookups holds the objects that templates tried to read from a cluster.
	Lookups []Lookup
	// UncheckedSchemas holds the remote references for which a values schema was not applied.
	UncheckedSchemas []string
}

// Objects parses a template's output. Like Helm, it trims each document and ends it with a line break, which affects a block scalar at
// the end. Each object's origin is the template's path.
func (o *Output) Objects(template string) (objects []*object.Object, problems problem.List) {
	rest, line := o.Documents[template], 0
	documents := releaseutil.SplitManifests(rest)
	names := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	for _, name := range names {
		before, after, _ := strings.Cut(rest, documents[name])
		line += strings.Count(before, "\n")
		// If two separators follow each other, Helm leaves the second at the start of the document.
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
