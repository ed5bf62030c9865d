package helm

import (
	"bytes"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/waybill-dev/waybill/internal/placeholder"
)

// A chart may encode, hash or measure a text, so it must see the text itself and not its escape. A placeholder that only passes through
// the chart, such as one in a template, starts with passing meanwhile, which tells it from text that looks the same.
const passing = placeholder.Open + "passing-"

func unescape(text string) string {
	return strings.NewReplacer(placeholder.Escaped, placeholder.Open, placeholder.Open, passing).Replace(text)
}

// Escape turns a chart's output back into text with placeholders and escapes.
func Escape(text string) string {
	if !placeholder.In(text) {
		return text
	}
	return strings.NewReplacer(passing, placeholder.Open, placeholder.Open, placeholder.Escaped).Replace(text)
}

// unescapeFiles unescapes the templates of a chart and its subcharts, and the files that those can read.
func unescapeFiles(root *chart.Chart) {
	unescaped := func(files []*chart.File) []*chart.File {
		files = slices.Clone(files) // a chart under two aliases shares one list
		for i, file := range files {
			if bytes.Contains(file.Data, []byte(placeholder.Open)) {
				files[i] = &chart.File{Name: file.Name, Data: []byte(unescape(string(file.Data)))}
			}
		}
		return files
	}
	eachChart(root, func(c *chart.Chart) { c.Templates, c.Files = unescaped(c.Templates), unescaped(c.Files) })
}
