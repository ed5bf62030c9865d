package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
)

//go:embed labels.md.tmpl
var referenceTemplate string

// labelReference returns docs/labels.md.
func labelReference(catalogue *resolve.Catalogue) ([]byte, error) {
	declaredBy := func(component string) label.Catalogue {
		labels := maps.Clone(catalogue.Labels)
		maps.DeleteFunc(labels, func(_ string, spec *label.Spec) bool { return spec.Component != component })
		return labels
	}
	page := template.New("labels.md").Funcs(template.FuncMap{
		"declaredBy": declaredBy, "row": row, "code": code, "typeOf": typeOf, "defaultOf": defaultOf, "meaningOf": meaningOf,
	})
	var out bytes.Buffer
	err := template.Must(page.Parse(referenceTemplate)).Execute(&out, catalogue)
	return out.Bytes(), err
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func typeOf(spec *label.Spec) string {
	text := string(spec.Type)
	if spec.Type == label.Enum {
		text = "`" + strings.Join(spec.Values, "`, `") + "`"
	}
	if spec.Scope == label.NodeScope {
		text += "; *node*"
	}
	return text
}

func defaultOf(spec *label.Spec) string {
	switch {
	case spec.Sets != "":
		return "as " + code(spec.Sets)
	case !spec.DefaultFrom.IsZero():
		return "from " + code(spec.DefaultFrom.String())
	case len(spec.Default) < 2:
		return code(cmp.Or(spec.Default.For(0), spec.Zero()))
	}
	var parts []string
	for _, entry := range slices.Backward(spec.Default) {
		parts = append(parts, fmt.Sprintf("%s from 1.%d", code(entry.Value), entry.Minor))
	}
	return strings.Join(parts, ", ")
}

func meaningOf(spec *label.Spec) string {
	text := strings.Join(strings.Fields(spec.Description), " ")
	if !spec.When.IsZero() {
		text += " Used only when " + code(spec.When.String()) + "."
	}
	if spec.Belongs != "" {
		text += " It is left out of the release, and belongs in " + strings.TrimPrefix(spec.Belongs, "in ") + "."
	}
	return text
}
