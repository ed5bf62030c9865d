package argocd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/importer/imported"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/kubeapi"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

func (l *loader) addRemoteChart(s source, file string) {
	s.file = file
	address := strings.TrimSuffix(helm.PublicAddress(s.RepoURL.Value), "/")
	if s.Plugin != nil || s.Kustomize != nil || s.Directory != nil || (s.Chart.Value == "" && path.Clean(s.Path.Value) != ".") {
		l.report(problem.Errorf(s.RepoURL.Origin, "%s reads %s other than as a Helm chart, so that is left out", l.name, address).
			WithFix("%s", l.saveManifests()))
		return
	}
	if address != strings.TrimSuffix(s.RepoURL.Value, "/") {
		l.report(problem.Warnf(s.RepoURL.Origin, "the login in repoURL is not copied").WithFix("give it to `helm repo add`"))
	}
	switch {
	case !strings.Contains(address, "://"):
		address = "oci://" + address + "/" + s.Chart.Value
	case !strings.HasPrefix(address, "oci://"): // Argo CD takes an oci:// address to be the chart's own
		address = helm.JoinAddress(address, s.Chart.Value)
	}
	chart := l.chart(s, "")
	chart.Address, chart.Version = address, s.TargetRevision.Value
	if strings.HasPrefix(chart.Version, "sha256:") {
		chart.Address, chart.Version = address+"@"+chart.Version, ""
	}
	if valuesMention(chart, "repoURL") {
		l.report(problem.Warnf(s.Origin, "the values of %s have a repoURL, and any Applications that its chart makes are not followed",
			l.name).
			WithFix("if it makes some, put the chart into this repository, and import again"))
	}
	l.parts = append(l.parts, part{Component: imported.Component{
		Name: cmp.Or(s.Name, path.Base(address)), Origin: s.Origin, Chart: chart, ArgoAnnotations: valuesMention(chart,
			annotationPrefixes()...),
	}})
}

func (l *loader) addLocalChart(s source, dir string) {
	l.reads = append(l.reads, path.Join(dir, chartFile))
	tree, problems := l.repo.Chart(dir, s.Path.Origin)
	l.report(problems...)
	if tree == nil {
		return
	}
	p := part{Component: imported.Component{Name: cmp.Or(s.Name, path.Base(dir)), Origin: s.Origin, Chart: l.chart(s, dir)}}
	p.Chart.Local = tree
	mentions := func(words ...string) bool {
		return helm.Files(tree.Files).Mentions(words...) || valuesMention(p.Chart, words...)
	}
	p.ArgoAnnotations = mentions(annotationPrefixes()...)
	if mentions("argoproj.io", "CustomResourceDefinition") {
		var err error
		p.objects, err = l.render(p.Chart)
		mayBeParent := slices.ContainsFunc(slices.Collect(maps.Values(tree.Files)), func(text []byte) bool {
			return imported.KindOfFile("", string(text)) == imported.ArgoCD
		})
		if err != nil && mayBeParent {
			l.report(problem.Errorf(s.Path.Origin, "the Applications in the chart %s are left out: %v", l.repo.Display(dir), err).
				WithFix("correct that, or import the output of `helm template`"))
			return
		}
	}
	if holdsApplications(p.objects) {
		l.addObjects(p.objects)
	} else {
		l.parts = append(l.parts, p)
	}
}

// annotationPrefixes returns how the annotations start that argoAnnotations translates.
func annotationPrefixes() []string {
	return []string{"argocd.argoproj.io/hook", "Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"}
}

func valuesMention(chart *imported.Chart, words ...string) bool {
	text, _ := yaml.Marshal(layersOf(chart)) // they were parsed from YAML
	return helm.Files{"": text}.Mentions(words...)
}

func layersOf(chart *imported.Chart) (layers []*yaml.Node) {
	for _, values := range chart.Values {
		if values.Node != nil {
			layers = append(layers, values.Node)
		} else {
			documents, _ := yamlfile.ParseAsKubernetes(values.Name, values.Text) // checked when it was read
			layers = append(layers, documents...)
		}
	}
	return layers
}

// chart returns a source's settings for the chart in dir, which is empty if the chart is remote. Later layers win, in Argo CD's order:
// the files, then valuesObject or else values, then the parameters.
func (l *loader) chart(s source, dir string) *imported.Chart {
	o := cmp.Or(s.Helm, &helmOptions{})
	chart := &imported.Chart{ReleaseName: cmp.Or(o.ReleaseName, l.name), SkipCRDs: o.SkipCRDs, APIVersions: o.APIVersions}
	l.kubeVersion = cmp.Or(o.KubeVersion, l.kubeVersion)
	if o.Namespace.Value != "" && o.Namespace.Value != l.namespace {
		l.report(problem.Errorf(o.Namespace.Origin, "the chart is rendered for its destination's namespace, and not for %s",
			o.Namespace.Value).
			WithFix("change the component's namespace if all of its objects name their own"))
	}
	if skips, _ := yamlfile.ParseBool(o.SkipSchemaValidation.Value); skips {
		l.report(problem.Warnf(o.SkipSchemaValidation.Origin, "skipSchemaValidation is not carried over").
			WithFix("make the values fit the chart's schema"))
	}
	for _, file := range l.valueFiles(s, dir) {
		chart.Values = append(chart.Values, l.readValues(file.Value, file.Origin)...)
	}
	switch {
	case o.ValuesObject != nil:
		if o.Values != nil {
			l.report(problem.Notef(problem.At(s.file, o.Values.Line), "values is left out, as Argo CD ignores it beside valuesObject"))
		}
		if l.areValues(problem.At(s.file, o.ValuesObject.Line), o.ValuesObject) {
			chart.Values = append(chart.Values, imported.Values{Name: "inline", Node: o.ValuesObject})
		}
	case o.Values != nil && o.Values.Kind != yaml.ScalarNode:
		l.report(problem.Errorf(problem.At(s.file, o.Values.Line), "values must be text").WithFix("write `values: |`, or use valuesObject"))
	case o.Values != nil:
		// The empty lines give a problem its line in the file.
		documents, problems := yamlfile.ParseAsKubernetes(s.file, strings.Repeat("\n", o.Values.Line)+o.Values.Value)
		l.report(problems...)
		if problems == nil && l.areValues(problem.At(s.file, o.Values.Line), documents...) {
			chart.Values = append(chart.Values, imported.Values{Name: "inline", Text: strings.TrimSuffix(o.Values.Value, "\n") + "\n"})
		}
	}
	l.addParameters(chart, s, dir)
	return chart
}

func (l *loader) readValues(name, origin string) []imported.Values {
	documents, problems := l.repo.ReadYAML(name, origin)
	l.report(problems...)
	if problems != nil || !l.areValues(l.repo.Display(name), documents...) {
		return nil
	}
	text, _ := l.repo.ReadText(name, origin) // it has just been read
	return []imported.Values{{Name: name, Text: text}}
}

func (l *loader) areValues(origin string, documents ...*yaml.Node) bool {
	for _, document := range documents {
		switch {
		case document.Kind != yaml.MappingNode:
			l.report(problem.Errorf(origin, "these values are not a map, and are left out").WithFix("write `key: value` lines"))
		case imported.IsEncrypted(document):
			l.report(problem.Errorf(origin, "these values are encrypted, and are left out").
				WithFix("declare a secret fact for each of them, or give the chart an existing Secret"))
		default:
			continue
		}
		return false
	}
	return true
}

// valueFiles returns the paths of a source's values files. As in Argo CD, a file counts once, and a pattern skips those that are named.
func (l *loader) valueFiles(s source, dir string) (files []yamlfile.Text) {
	if s.Helm == nil {
		return nil
	}
	var named []yamlfile.Text
	isNamed, isAdded := map[string]bool{}, map[string]bool{}
	for _, reference := range s.Helm.ValueFiles {
		// A chart's own values.yaml changes nothing if it comes first, except that a null in it then removes a key.
		if len(named) == 0 && path.Clean(reference.Value) == "values.yaml" && (dir == "" || !l.hasNull(path.Join(dir, "values.yaml"))) {
			isAdded[path.Join(dir, "values.yaml")] = dir != ""
		} else if name := l.locate(s, dir, reference); name != "" {
			named, isNamed[name] = append(named, yamlfile.Text{Value: name, Origin: reference.Origin}), true
		}
	}
	for _, file := range named {
		names := []string{file.Value}
		if strings.ContainsAny(file.Value, "*?[") {
			if found, _ := doublestar.Glob(l.repo, file.Value, doublestar.WithNoFollow()); found != nil { // else it is missing
				names = slices.DeleteFunc(found, func(name string) bool { return isNamed[name] })
			}
		}
		for _, name := range names {
			_, err := l.repo.Stat(name)
			if !isAdded[name] && (!s.Helm.IgnoreMissingValueFiles || !errors.Is(err, fs.ErrNotExist)) {
				isAdded[name], files = true, append(files, yamlfile.Text{Value: name, Origin: file.Origin})
			}
		}
	}
	return files
}

func (l *loader) hasNull(name string) (found bool) {
	documents, _ := l.repo.ReadYAML(name, "") // the build reports a chart's problems
	for _, document := range documents {
		yamlfile.Walk(document, func(n *yaml.Node) { found = found || yamlfile.IsNull(n) })
	}
	return found
}

// locate returns the path of a file that a chart's source names, or reports it and returns "".
func (l *loader) locate(s source, dir string, reference yamlfile.Text) string {
	first, rest, _ := strings.Cut(reference.Value, "/")
	if ref, found := l.refs[first]; found {
		if !l.isHere(ref.RepoURL, ref.TargetRevision) {
			return ""
		}
		dir, reference.Value = ".", rest
	}
	name := l.expand(s, reference)
	switch {
	case strings.Contains(name, "://"):
		l.report(problem.Errorf(reference.Origin, "%s is outside the repository, and is left out", helm.PublicAddress(name)).
			WithFix("download it, and add it to the component's valuesFiles"))
	case dir == "":
		l.report(problem.Errorf(reference.Origin, "%s would be a file of the remote chart, and is left out", name).
			WithFix("take it from `helm pull --untar`, and add it to the component's valuesFiles"))
	case strings.HasPrefix(first, "$") && !strings.Contains(first, "ARGOCD_") && l.refs[first].Ref == "":
		l.report(problem.Errorf(reference.Origin, "no source has the ref %s", first[1:]).WithFix("add `ref: %s` to a source", first[1:]))
	case path.IsAbs(name):
		return path.Join(".", name)
	default:
		return path.Join(dir, name)
	}
	return ""
}

func (l *loader) addParameters(chart *imported.Chart, s source, dir string) {
	if s.Helm == nil {
		return
	}
	var settings []helm.Setting
	// Argo CD passes --set, --set-string and --set-file, which Helm applies in that order.
	for _, isString := range []bool{false, true} {
		for _, p := range s.Helm.Parameters {
			if p.ForceString == isString {
				value := escapeCommas(l.expand(s, yamlfile.Text{Value: p.Value, Origin: p.Origin}))
				settings = append(settings, helm.Setting{Text: p.Name + "=" + value, IsString: isString, Origin: p.Origin})
			}
		}
	}
	for _, p := range s.Helm.FileParameters {
		name := l.locate(s, dir, p.Path)
		if name == "" {
			continue
		}
		content, problems := l.repo.ReadData(name, p.Path.Origin)
		l.report(problems...)
		if problems == nil {
			settings = append(settings, helm.Setting{Text: p.Name + "=" + string(content), IsLiteral: true, Origin: p.Path.Origin})
		}
	}
	layer, problems := helm.Set(layersOf(chart), settings)
	l.report(problems...)
	chart.Values = append(chart.Values, imported.Values{Name: "parameters", Node: layer})
}

// escapeCommas does what Argo CD does so that Helm takes a parameter for one value, unless it is a list in braces.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
}

// render returns the objects of a chart of the repository. Each has the line of its template's `kind`.
func (l *loader) render(chart *imported.Chart) ([]built, error) {
	dir := chart.Local.Path
	files, err := l.chartFiles(dir, nil)
	if err != nil {
		return nil, err
	}
	version := fmt.Sprintf("v1.%d.0", label.NewestMinor)
	request := helm.Request{
		ReleaseName: chart.ReleaseName, Namespace: cmp.Or(l.namespace, "default"), Layers: layersOf(chart), Verbatim: true,
		KubeVersion: cmp.Or(l.kubeVersion.Value, version), APIVersions: slices.Concat(kubeapi.Served(label.NewestMinor), chart.APIVersions),
	}
	output, err := files.Render(request, func(helm.Call) (helm.Result, error) {
		return helm.Result{}, errors.New("the chart uses a random value or the clock")
	})
	if err != nil {
		return nil, err
	}
	if !chart.SkipCRDs {
		crds, _ := files.CRDs(request) // it has been rendered
		for _, crd := range crds {
			output.Documents[crd.Name] = crd.Text
		}
	}
	var objects []built
	for _, template := range slices.Sorted(maps.Keys(output.Documents)) {
		found, problems := output.Objects(template)
		if problems != nil {
			return nil, fmt.Errorf("%s: %s", template, problems[0].Message)
		}
		for _, o := range found {
			before, _, isFound := strings.Cut(string(files[template]), "kind: "+o.Kind())
			if !isFound {
				before = ""
			}
			setLine(o.Node, strings.Count(before, "\n")+1)
			objects = append(objects, built{Node: o.Node, File: l.repo.Display(path.Join(dir, template))})
		}
	}
	return objects, nil
}

// chartFiles returns a chart with its dependencies, which must be in the repository. chain holds the charts that depend on it.
func (l *loader) chartFiles(dir string, chain []string) (helm.Files, error) {
	if slices.Contains(chain, dir) {
		return nil, fmt.Errorf("these charts depend on each other in a cycle: %s", strings.Join(append(chain, dir), " -> "))
	}
	files, err := helm.ReadLocal(inputfs.New(l.repo), dir)
	if err != nil {
		return nil, err
	}
	missing, err := files.MissingDependencies()
	if err != nil {
		return nil, err
	}
	for _, dependency := range missing {
		reference, isLocal := strings.CutPrefix(dependency.Repository, "file://")
		if !isLocal {
			return nil, fmt.Errorf("its dependency %s is not in charts/, where `helm dependency build` puts it", dependency.Name)
		}
		inner, err := l.chartFiles(path.Join(dir, reference), append(chain, dir))
		if err != nil {
			return nil, err
		}
		files = files.WithDependency(inner)
	}
	return files, nil
}
