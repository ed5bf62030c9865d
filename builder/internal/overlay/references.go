package overlay

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A kustomization is one kustomization.yaml of a tree.
type kustomization struct {
	types.Kustomization
	// name is its path in the source, and file its name in messages.
	dir, name, file string
	root            *yaml.Node
}

// item returns the ith item of a field, whose name kustomize takes in any letter case.
func (k *kustomization) item(field string, i int) *yaml.Node {
	for key, value := range yamlfile.Entries(k.root) {
		if items := yamlfile.Items(value); strings.EqualFold(key.Value, field) && i < len(items) {
			return items[i]
		}
	}
	return yamlfile.NewMap()
}

// at returns the origin of the ith item of a field.
func (k *kustomization) at(field string, i int) string {
	return problem.At(k.file, k.item(field, i).Line)
}

//nolint:staticcheck // users' files still have the deprecated fields
func (t *tree) addReferences(k *kustomization) {
	t.noteEffects(k)
	fields := map[string][]string{"resources": k.Resources, "bases": k.Bases, "components": k.Components}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		for i, reference := range fields[field] {
			for _, document := range withoutLists(t.followResource(k.dir, reference, k.at(field, i))) {
				t.own = append(t.own, &object.Object{Node: document})
			}
		}
	}
	t.addPatches(k)
	for i, generator := range k.ConfigMapGenerator {
		t.addGenerator(k, "ConfigMap", generator.GeneratorArgs, k.at("configMapGenerator", i))
	}
	for i, generator := range k.SecretGenerator {
		t.addGenerator(k, "Secret", generator.GeneratorArgs, k.at("secretGenerator", i))
	}
	for _, plugin := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		t.addPlugins(k, plugin)
	}
	for _, file := range slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]}) {
		t.followFile(k.dir, file, k.file)
	}
	for i, replacement := range k.Replacements {
		t.followFile(k.dir, replacement.Path, k.at("replacements", i))
	}
	for _, replicas := range k.Replicas {
		t.scaled = append(t.scaled, replicas.Name)
	}
}

// noteEffects records which objects a kustomization's fields may change or depend on.
func (t *tree) noteEffects(k *kustomization) {
	for key := range yamlfile.Entries(k.root) {
		switch strings.ToLower(key.Value) {
		case "apiversion", "kind", "metadata", "resources", "bases", "components", "patches", "patchesjson6902", "patchesstrategicmerge",
			"configmapgenerator", "secretgenerator", "generatoroptions", "configurations", "crds", "replicas":
		case "helmcharts", "helmchartinflationgenerator":
			origin := problem.At(k.file, key.Line)
			t.problems.Add(problem.Errorf(origin, "%s would run the helm program on a chart that is not locked", key.Value).
				WithFix("name the chart under the release's `components` instead"))
		case "namespace", "nameprefix", "namesuffix":
			t.linksObjects, t.renames = true, problem.At(k.file, key.Line)
		case "labels", "commonlabels", "commonannotations", "images", "imagetags":
			t.touchesAll = true
		default:
			t.linksObjects = true
		}
	}
}

// withoutLists replaces each List with its items, as kustomize does.
func withoutLists(documents []*yaml.Node) []*yaml.Node {
	var flat []*yaml.Node
	for _, document := range documents {
		if items := yamlfile.Get(document, "items"); items != nil && strings.HasSuffix(yamlfile.GetText(document, "kind"), "List") {
			flat = append(flat, withoutLists(yamlfile.Items(items))...)
		} else {
			flat = append(flat, document)
		}
	}
	return flat
}

//nolint:staticcheck // as above
func (t *tree) addPatches(k *kustomization) {
	fields := map[string][]types.Patch{"patches": k.Patches, "patchesJson6902": k.PatchesJson6902}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		for i, p := range fields[field] {
			documents := append(t.parseInline(k.at(field, i), p.Patch), t.followFile(k.dir, p.Path, k.at(field, i))...)
			t.linksObjects = t.linksObjects || p.Options != nil || slices.ContainsFunc(documents, changesName)
			for _, found := range newPatches(p.Target, withoutLists(documents), k.at(field, i)) {
				found.in, found.entry = k, k.item(field, i)
				t.patches = append(t.patches, found)
			}
		}
	}
	for i, p := range k.PatchesStrategicMerge {
		origin := k.at("patchesStrategicMerge", i)
		documents := t.inlineOrFollow(k.dir, string(p), origin, t.followFile)
		t.patches = append(t.patches, newPatches(nil, withoutLists(documents), origin)...)
	}
}

// changesName reports whether a JSON patch renames or moves its object, which others may refer to.
func changesName(patch *yaml.Node) bool {
	return slices.ContainsFunc(yamlfile.Items(patch), func(operation *yaml.Node) bool {
		return slices.Contains([]string{"/metadata", "/metadata/name", "/metadata/namespace"}, yamlfile.GetText(operation, "path"))
	})
}

// inlineOrFollow returns the documents of an entry that is either YAML or a path.
func (t *tree) inlineOrFollow(dir, entry, origin string, follow func(dir, reference, origin string) []*yaml.Node) []*yaml.Node {
	before := len(t.problems)
	documents := t.parseInline(origin, entry)
	switch {
	case len(t.problems) > before:
	case !strings.Contains(entry, "\n") && !strings.Contains(entry, ": ") && !strings.HasPrefix(entry, "{"):
		return follow(dir, entry, origin)
	case documents == nil || slices.ContainsFunc(withoutLists(documents), lacksIdentity):
		// kustomize would take it for a path, and repeat it in its error.
		t.problems.Add(problem.Errorf(origin, "an entry that is written inline is not valid YAML with a kind and a metadata.name").
			WithFix("check its fields, indentation and brackets"))
	}
	return documents
}

func lacksIdentity(n *yaml.Node) bool {
	return yamlfile.GetText(n, "kind") == "" || yamlfile.GetText(n, "metadata", "name") == ""
}

// addGenerator notes the object that a generator makes, and copies the files that it reads.
func (t *tree) addGenerator(k *kustomization, kind string, args types.GeneratorArgs, origin string) {
	made := object.New(kind, args.Name)
	yamlfile.Set(made.Node, yamlfile.NewText(args.Namespace), "metadata", "namespace")
	t.own, t.generated = append(t.own, made), append(t.generated, effectiveID(made))
	for _, file := range args.FileSources {
		t.followData(k.dir, file, origin)
	}
	for _, file := range append(slices.Clip(args.EnvSources), args.EnvSource) {
		t.followFile(k.dir, file, origin)
	}
}

// addPlugins copies the files that built-in plugins read. entry is their configuration, or a file or a kustomization that holds it.
func (t *tree) addPlugins(k *kustomization, entry string) {
	first := len(t.own)
	configs := t.inlineOrFollow(k.dir, entry, k.file, t.followResource)
	for _, o := range t.own[first:] {
		configs = append(configs, o.Node)
	}
	for _, config := range withoutLists(configs) {
		for _, key := range []string{"patch", "patches", "jsonOp"} {
			t.parseInline(k.file, yamlfile.GetText(config, key))
		}
		for _, key := range []string{"path", "env", "targetFilePath"} {
			t.followFile(k.dir, yamlfile.GetText(config, key), k.file)
		}
		for _, item := range yamlfile.Items(yamlfile.Get(config, "paths")) {
			t.inlineOrFollow(k.dir, item.Value, k.file, t.followFile)
		}
		for _, item := range yamlfile.Items(yamlfile.Get(config, "envs")) {
			t.followFile(k.dir, item.Value, k.file)
		}
		for _, item := range yamlfile.Items(yamlfile.Get(config, "replacements")) {
			t.followFile(k.dir, yamlfile.GetText(item, "path"), k.file)
		}
		for _, item := range yamlfile.Items(yamlfile.Get(config, "files")) {
			t.followData(k.dir, item.Value, k.file)
		}
	}
}
