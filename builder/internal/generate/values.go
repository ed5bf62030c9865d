package main

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/render"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

const valuesHeader = "# Generated from component.yaml by `make generate`, for the chart on its own. Waybill sets these from labels.\n"

// kubeTag is the version that a chart assumes when it is installed by itself.
const kubeTag = "v1.34.3"

// valuesFiles returns each chart's values.yaml, with which it lints and installs by itself.
func valuesFiles(catalogue *resolve.Catalogue) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, c := range catalogue.Components {
		labels := release.Labels{{Name: label.KubeTag, Value: kubeTag}, {Name: c.Switch, Value: "true"}}
		for _, name := range slices.Sorted(maps.Keys(c.Example)) {
			labels = append(labels, label.Setting{Name: name, Value: c.Example[name], Origin: c.Origin})
		}
		plan, problems := catalogue.Resolve(&release.Release{File: c.Origin, Document: release.Document{Labels: labels}})
		values, more := render.ClusterValues(plan, c)
		if err := append(problems, more...).Err(); err != nil {
			return nil, err
		}
		if !plan.On[c.Name] {
			return nil, fmt.Errorf("%s: its `example` does not switch it on", c.Origin)
		}
		// Naming all the components would change every chart whenever one is added.
		values.Components = maps.Clone(values.Components)
		maps.DeleteFunc(values.Components, func(name string, _ bool) bool { return !asksAbout(c, name) })
		text, err := yamlfile.Marshal(values)
		if err != nil {
			return nil, err
		}
		files[filepath.Join("charts", c.Name, "values.yaml")] = append([]byte(valuesHeader), text...)
	}
	return files, nil
}

// asksAbout reports whether one of a component's templates seems to read .Values.components for name.
func asksAbout(c *component.Component, name string) bool {
	for file, content := range c.Files {
		if strings.HasPrefix(file, "templates/") && bytes.Contains(content, []byte(".components")) &&
			bytes.Contains(content, []byte(name)) {
			return true
		}
	}
	return false
}
