package helm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// mergeValuesDocuments merges the documents of a chart's values.yaml in order, as Helm 4 does. Helm 3's loader reads only the first.
func mergeValuesDocuments(c *chart.Chart) error {
	i := slices.IndexFunc(c.Raw, func(f *chart.File) bool { return f.Name == valuesFile })
	if i < 0 || !bytes.Contains(c.Raw[i].Data, []byte("\n---")) {
		return nil
	}
	c.Values = map[string]any{}
	// The reader can lose a last line that has no line break.
	text := slices.Concat(bytes.TrimSuffix(c.Raw[i].Data, []byte("\n")), []byte("\n"))
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var values chartutil.Values
		if err == nil {
			values, err = chartutil.ReadValues(document)
		}
		if err != nil {
			return fmt.Errorf("document %d of %s/%s: %w", number, c.ChartFullPath(), valuesFile, err)
		}
		c.Values = mergeValues(c.Values, values)
	}
}

// mergeValues returns base overridden by later. Maps are merged, and any other value is replaced.
func mergeValues(base, later map[string]any) map[string]any {
	merged := make(map[string]any, len(base))
	maps.Copy(merged, base)
	for key, value := range later {
		under, wasMap := merged[key].(map[string]any)
		if over, isMap := value.(map[string]any); wasMap && isMap {
			value = mergeValues(under, over)
		}
		merged[key] = value
	}
	return merged
}
