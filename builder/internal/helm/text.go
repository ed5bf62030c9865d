package helm

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
)

// A TextRenderer renders host templates with a chart's values, files and partials.
type TextRenderer struct{ chart *chart.Chart }

// TextRenderer loads the chart for rendering texts, with more partials to include.
func (f Files) TextRenderer(partials string) (*TextRenderer, error) {
	own := maps.Clone(f)
	maps.DeleteFunc(own, func(name string, _ []byte) bool { return strings.HasPrefix(name, "charts/") })
	c, err := own.load()
	if err != nil {
		return nil, err
	}
	c.Templates = slices.DeleteFunc(slices.Concat(c.Templates, c.Files), func(file *chart.File) bool {
		return !strings.HasPrefix(path.Base(file.Name), "_") ||
			(!strings.HasPrefix(file.Name, "templates/") && !strings.HasPrefix(file.Name, "host/"))
	})
	c.Templates = append(c.Templates, &chart.File{Name: "host/_waybill.tpl", Data: []byte(partials)})
	return &TextRenderer{c}, nil
}

// Render returns the output of each text, which is a template outside the chart's templates/.
// A value that is missing is an error, as is output that is not reproducible.
func (r *TextRenderer) Render(request Request, texts []File) ([]string, error) {
	var standIns StandIns
	outputs, err := r.render(request, texts, standIns.Answer)
	if err != nil || len(standIns.Calls) == 0 {
		return outputs, err
	}
	others, err := r.render(request, texts, OtherStandIns().Answer)
	if err != nil {
		return nil, err
	}
	for i, text := range texts {
		if outputs[i] != others[i] {
			return nil, fmt.Errorf("%s differs from one build to the next, as it uses random values or the clock; "+
				"use a label or a fact instead", text.Name)
		}
	}
	return outputs, nil
}

func (r *TextRenderer) render(request Request, texts []File, source Source) ([]string, error) {
	c := *r.chart
	c.Templates = slices.Clone(c.Templates)
	names := make([]string, len(texts))
	for i, text := range texts {
		names[i] = text.Name
		// The engine skips names that start with an underscore, and holds each name once.
		if slices.Contains(names[:i], text.Name) || strings.HasPrefix(path.Base(text.Name), "_") {
			names[i] += "/" + strconv.Itoa(i)
		}
		c.Templates = append(c.Templates, &chart.File{Name: names[i], Data: []byte(text.Text)})
	}
	// Helm's strict engine has no client, so it cannot reach the replacement functions. If a template needs them, the ordinary engine
	// renders it, and the strict engine only checks it for missing values.
	run := func(c *chart.Chart, render func(*chart.Chart, chartutil.Values) (map[string]string, error)) (map[string]string, error) {
		layers, err := mergeLayers(request.Layers)
		if err != nil {
			return nil, err
		}
		values, err := request.topLevel(c, layers)
		if err != nil {
			return nil, err
		}
		return render(c, values)
	}
	var (
		rewritten = c
		cluster   = &emptyCluster{functions: newFunctions(source)}
		rendered  map[string]string
		err       error
	)
	if cluster.functions.install(&rewritten) {
		rendered, err = run(&rewritten, cluster.render)
		if err != nil {
			return nil, err
		}
	}
	checked, err := run(&c, engine.Engine{Strict: true}.Render)
	if rendered == nil {
		rendered = checked
	}
	outputs := make([]string, len(names))
	for i, name := range names {
		outputs[i] = rendered[path.Join(c.Name(), name)]
	}
	return outputs, err
}
