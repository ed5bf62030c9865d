// Package chartpack packs a release's final objects as a Helm chart. Helm's own packer stamps the clock.
package chartpack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/artifact"
)

// metadata is Chart.yaml.
type metadata struct {
	APIVersion   string       `json:"apiVersion"`
	Name         string       `json:"name"`
	Version      string       `json:"version"`
	AppVersion   string       `json:"appVersion,omitempty"`
	Description  string       `json:"description"`
	Dependencies []dependency `json:"dependencies,omitempty"`
}

type dependency struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Repository string `json:"repository"`
	Condition  string `json:"condition"`
}

// Pack returns the chart of a release. It has a subchart for each component,
// since Helm stores no subchart's files in a release, which must fit in 1 MiB.
func Pack(m *bundle.Metadata, objects map[string][]*object.Object) (bundle.Artifact, error) {
	images := imagesOf(m)
	top := metadata{
		APIVersion: "v2", Name: m.Name, Version: m.Version, AppVersion: m.Kubernetes,
		Description: "The cluster objects of the release " + m.Name + ".",
	}
	components := slices.Sorted(maps.Keys(objects))
	files := map[string][]byte{}
	objects, shared := takeSharedNamespaces(objects)
	if err := addObjects(files, m.Name+"/", shared, images); err != nil {
		return bundle.Artifact{}, err
	}
	for _, name := range components {
		top.Dependencies = append(top.Dependencies, dependency{Name: name, Version: m.Version, Condition: name + ".enabled"})
		sub := metadata{APIVersion: "v2", Name: name, Version: m.Version, Description: "The component " + name + "."}
		dir := m.Name + "/charts/" + name + "/"
		text, err := yaml.Marshal(sub)
		if err = cmp.Or(err, addObjects(files, dir, markCertificates(objects[name], m.Generated), images)); err != nil {
			return bundle.Artifact{}, err
		}
		files[dir+"Chart.yaml"], files[dir+"values.yaml"] = text, []byte("global: {}\n")
	}
	config, configErr := json.Marshal(top)
	chartYAML, chartErr := yaml.Marshal(top)
	schema, schemaErr := valuesSchema(components)
	files[m.Name+"/Chart.yaml"] = chartYAML
	files[m.Name+"/values.yaml"] = defaultValues(m.Naming.Prefix, components)
	files[m.Name+"/values.schema.json"] = schema
	archive, _, err := artifact.Tarball(files)
	if err = cmp.Or(configErr, chartErr, schemaErr, err); err != nil {
		return bundle.Artifact{}, err
	}
	return artifact.New(artifact.ChartConfigType, config, artifact.ChartLayerType, archive, map[string]string{
		artifact.TitleAnnotation: m.Name, artifact.VersionAnnotation: m.Version,
	})
}

var notInFileNamePattern = regexp.MustCompile(`[^a-z0-9.]+`)

// takeSharedNamespaces sets apart each Namespace that other components use too, so that it stays when its own is switched off.
func takeSharedNamespaces(objects map[string][]*object.Object) (rest map[string][]*object.Object, shared []*object.Object) {
	rest = maps.Clone(objects)
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		rest[name] = slices.DeleteFunc(slices.Clone(objects[name]), func(o *object.Object) bool {
			if o.Kind() != "Namespace" {
				return false
			}
			for other, theirs := range objects {
				if other != name && slices.ContainsFunc(theirs, func(x *object.Object) bool { return x.Namespace() == o.Name() }) {
					shared = append(shared, o)
					return true
				}
			}
			return false
		})
	}
	return rest, shared
}

// addObjects writes a file for each object, as Helm loads no file above 5 MiB.
func addObjects(files map[string][]byte, dir string, objects []*object.Object, images images) (err error) {
	files[dir+"templates/_helpers.tpl"] = []byte(helpers)
	for _, o := range objects {
		const longestName = 100
		name := notInFileNamePattern.ReplaceAllString(strings.ToLower(o.Kind()+"-"+o.Name()), "-")
		name = name[:min(len(name), longestName)]
		var content []byte
		// Helm installs crds/ before it looks up the kinds of the other objects.
		if o.IsCRD() {
			name = dir + "crds/" + name
			content, err = object.EncodeNode(o.Node)
		} else {
			name = dir + "templates/" + name
			content, err = template(o, images)
			content = lookUpCertificates(content)
		}
		if err != nil {
			return fmt.Errorf("writing %s into the chart: %w", o, err)
		}
		suffix := ".yaml"
		for n := 2; files[name+suffix] != nil; n++ {
			suffix = "-" + strconv.Itoa(n) + ".yaml"
		}
		files[name+suffix] = content
	}
	return nil
}
