package helm

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/problem"
)

// A Request holds everything that rendering depends on, other than the chart.
type Request struct {
	ReleaseName, Namespace string
	// KubeVersion is such as v1.34.3.
	KubeVersion string
	APIVersions []string
	// Layers override the chart's default values. Later ones win.
	Layers []*yaml.Node
	// Values override all layers. They are nil for a chart that has no component.yaml.
	Values *Values
	// IsUpgrade renders the chart as `helm upgrade` does.
	IsUpgrade bool
	// CheckSchema checks the values against the chart's schema.
	CheckSchema bool
	// Facts replace their placeholders in the Layers and in the chart's default values.
	Facts Facts
	// Verbatim says that the chart and its values are not yet part of a release, so that nothing in them is a placeholder or an escape.
	Verbatim bool
	// IsTrial says that the Facts may be far from any real site's. WatchTests asks for Output.Tests.
	IsTrial, WatchTests bool
	// Cache may be set for trials.
	Cache *Cache
}

// A File is one of a chart's files, or a subchart's. Its name is its path in the chart.
type File struct{ Name, Text string }

// CRDs returns the files in crds/ of the chart and of its enabled subcharts, in the order in which Helm installs them.
func (f Files) CRDs(request Request) ([]File, error) {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(f)), func(name string) bool { return strings.Contains(name, "crds/") }) {
		return nil, nil
	}
	c, _, err := f.prepare(request)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, crd := range c.CRDObjects() {
		files = append(files, File{strings.TrimPrefix(filepath.ToSlash(crd.Filename), c.Name()+"/"), string(crd.File.Data)})
	}
	return files, nil
}

// Mentions reports whether any file of the chart holds any of the words.
func (f Files) Mentions(words ...string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f)), func(content []byte) bool {
		return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(content, []byte(word)) })
	})
}

// Render renders the chart's templates. source answers their calls of random functions and of the clock. Unless the request is
// Verbatim, the output needs Escape before its placeholders can be read.
func (f Files) Render(request Request, source Source) (*Output, error) {
	if request.Facts == nil && !request.Verbatim {
		request.Facts = Facts{} // filling the values also unescapes them
	}
	c, values, err := request.Cache.prepare(f, request)
	if err != nil {
		return nil, err
	}
	if !request.Verbatim {
		unescapeFiles(c)
	}
	if want := c.Metadata.KubeVersion; want != "" && !chartutil.IsCompatibleRange(want, request.KubeVersion) {
		return nil, fmt.Errorf("the chart is for Kubernetes %s, not %s", want, request.KubeVersion)
	}
	out := &Output{Documents: map[string]string{}}
	if request.CheckSchema {
		out.UncheckedSchemas = dropRemoteSchemas(c)
		if err := chartutil.ValidateAgainstSchema(c, values["Values"].(chartutil.Values)); err != nil {
			message := rejectedValuePattern.ReplaceAllString(err.Error(), "${1}the value $2")
			return nil, fmt.Errorf("its values do not fit its schema: %s", strings.Join(strings.Fields(message), " "))
		}
	}
	cluster := &emptyCluster{functions: newFunctions(source)}
	cluster.functions.watch(request, out)
	cluster.functions.install(c)
	rendered, err := cluster.render(c, values)
	if err != nil {
		return nil, err
	}
	for name, text := range rendered {
		if !strings.HasSuffix(name, "NOTES.txt") {
			out.Documents[strings.TrimPrefix(name, c.Name()+"/")] = text
		}
	}
	out.Lookups = cluster.lookups(c)
	return out, nil
}

// The validator quotes a value that misses a pattern or a format, and that value may be a password.
var rejectedValuePattern = regexp.MustCompile(`(?m)(at '[^']*': )'.*' (does not match pattern '.*|is not valid [\w-]+).*`)

func (f Files) prepare(request Request) (*chart.Chart, chartutil.Values, error) {
	c, err := f.load()
	if err != nil {
		return nil, nil, err
	}
	values, err := mergeLayers(request.Layers)
	if err != nil {
		return nil, nil, err
	}
	values = request.Facts.fillValues(c, values)
	if err := chartutil.ProcessDependenciesWithMerge(c, values); err != nil {
		return nil, nil, err
	}
	top, err := request.topLevel(c, values)
	return c, top, err
}

// topLevel returns what templates see as the dot.
func (r Request) topLevel(c *chart.Chart, values map[string]any) (chartutil.Values, error) {
	version, err := chartutil.ParseKubeVersion(r.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, r.APIVersions
	// The output must not depend on the Go version.
	capabilities.HelmVersion.GoVersion = ""
	options := chartutil.ReleaseOptions{Name: r.ReleaseName, Namespace: r.Namespace, Revision: 1, IsInstall: true}
	if r.IsUpgrade {
		options.Revision, options.IsInstall, options.IsUpgrade = 2, false, true
	}
	top, err := chartutil.ToRenderValuesWithSchemaValidation(c, values, options, capabilities, true)
	if err == nil {
		r.Values.addTo(top["Values"].(chartutil.Values), r.Facts)
	}
	return top, err
}

// Output is a rendered chart.
type Output struct {
	// Documents holds YAML by the path of its template.
	Documents map[string]string
	// Lookups holds the objects that templates tried to read from a cluster.
	Lookups []Lookup
	// UncheckedSchemas holds the remote references for which a values schema was not applied.
	UncheckedSchemas []string
	// Sums holds the text that each result of sha256sum was computed from, if the request has Facts.
	Sums  map[string]string
	Tests []Test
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
