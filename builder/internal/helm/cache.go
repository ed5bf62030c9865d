package helm

import (
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/waybill-dev/waybill/internal/placeholder"
)

// A Cache keeps what the renderings of one chart have in common, if their requests differ only in Facts, Values and WatchTests. Loading
// the chart, merging its values and rewriting its templates are about half of the work of rendering it. The zero Cache is ready for
// concurrent use.
type Cache struct {
	once  sync.Once
	chart *chart.Chart
	// top is what templates see, with the placeholders still in the values. It is nil if the chart cannot be cached.
	top chartutil.Values
	// calls holds a function that returns the result of functionCalls, by a template's text.
	calls sync.Map
}

// prepare is like Files.prepare. The cache may be nil.
func (k *Cache) prepare(f Files, request Request) (*chart.Chart, chartutil.Values, error) {
	if k == nil {
		return f.prepare(request)
	}
	k.once.Do(func() {
		unfilled := request
		unfilled.Facts, unfilled.Values = nil, nil
		if !f.mayHaveFactInCondition(request) {
			k.chart, k.top, _ = f.prepare(unfilled) // each rendering then meets the error
		}
	})
	if k.top == nil {
		return f.prepare(request)
	}
	values := chartutil.Values(request.Facts.fill(k.top["Values"]).(map[string]any))
	request.Values.addTo(values, request.Facts)
	top := chartutil.Values{"Values": values}
	for key, value := range k.top {
		if key != "Values" {
			top[key] = request.Facts.fill(value) // a template may change a map
		}
	}
	return copyChart(k.chart), top, nil
}

// mayHaveFactInCondition reports whether a fact could switch a subchart on or off, which happens before the values are merged.
func (f Files) mayHaveFactInCondition(request Request) bool {
	found := false
	for key, n := range f.entries(request.Layers) {
		if _, isBool := request.Facts[placeholder.Whole(n.Value)].(bool); !isBool {
			continue
		}
		for name, content := range f {
			isMetadata := InnermostName(name) == metadataFile || InnermostName(name) == "requirements.yaml"
			found = found || (isMetadata && key.Value != "" && strings.Contains(string(content), key.Value))
		}
	}
	return found
}

// copyChart returns a chart whose templates can be replaced without changing c.
func copyChart(c *chart.Chart) *chart.Chart {
	own, dependencies := *c, slices.Clone(c.Dependencies())
	for i, dependency := range dependencies {
		dependencies[i] = copyChart(dependency)
	}
	own.SetDependencies(dependencies...)
	return &own
}
