// Package helm reads charts and renders their templates. It is the only package that imports Helm's library.
package helm

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/internal/textfile"
)

const (
	metadataFile = "Chart.yaml"
	valuesFile   = "values.yaml"
)

// Files are a chart's files, by their slash-separated path from its root. A packed subchart is unpacked.
type Files map[string][]byte

// Name returns the name in Chart.yaml, if there is one.
func (f Files) Name() string { return f.metadata().Name }

// Version returns the version in Chart.yaml, if there is one.
func (f Files) Version() string { return f.metadata().Version }

// HasVersion reports whether the chart's version equals wanted, or lies in the range wanted.
func (f Files) HasVersion(wanted string) bool {
	return f.Version() == wanted || chartutil.IsCompatibleRange(wanted, f.Version())
}

func (f Files) metadata() chart.Metadata {
	var m chart.Metadata
	_ = yaml.Unmarshal(f[metadataFile], &m) // load reports it
	return m
}

func (f Files) load() (*chart.Chart, error) {
	var buffered []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(f)) {
		buffered = append(buffered, &loader.BufferedFile{Name: name, Data: f[name]})
	}
	// A component that has only host files needs no Chart.yaml.
	if f[metadataFile] == nil {
		const metadata = "{apiVersion: v2, name: component, version: 0.0.0}"
		buffered = append(buffered, &loader.BufferedFile{Name: metadataFile, Data: []byte(metadata)})
	}
	root, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, f.withPasteCause(err)
	}
	eachChart(root, func(c *chart.Chart) {
		sortDependencies(c)
		err = errors.Join(err, mergeValuesDocuments(c))
	})
	return root, err
}

// withPasteCause adds to a loading error the invisible character that may have caused it, which Helm's message does not name.
func (f Files) withPasteCause(err error) error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if !loadedPattern.MatchString(name) {
			continue
		}
		if problems := textfile.CheckPasted(name, string(f[name])); problems != nil {
			return fmt.Errorf("%w (%s: %s)", err, problems[0].Origin, problems[0].Message)
		}
	}
	return err
}

func eachChart(c *chart.Chart, visit func(*chart.Chart)) {
	visit(c)
	for _, dependency := range c.Dependencies() {
		eachChart(dependency, visit)
	}
}
