package helm

import (
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
)

// A Default is a scalar in a chart's default values, with the last key of its path.
type Default struct{ Key, Value string }

// Defaults returns the default values of the chart and of its subcharts.
func (f Files) Defaults() map[Default]bool {
	defaults := map[Default]bool{}
	var add func(key string, value any)
	add = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				add(key, item)
			}
		case []any:
			for _, item := range value {
				add(key, item)
			}
		default:
			defaults[Default{key, fmt.Sprint(value)}] = true
		}
	}
	if root, err := f.load(); err == nil { // rendering reports it
		eachChart(root, func(c *chart.Chart) { add("", c.Values) })
	}
	return defaults
}

// InnermostName returns a file's path within the subchart that holds it: values.yaml for charts/db/values.yaml.
func InnermostName(name string) string {
	for {
		parts := strings.SplitN(name, "/", 3)
		if len(parts) < 3 || parts[0] != "charts" {
			return name
		}
		name = parts[2]
	}
}
