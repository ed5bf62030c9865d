package overlay

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

const (
	maxAliasedValues = 100_000
	// bytesPerValue makes long text count by its size.
	bytesPerValue = 256
)

var (
	// kustomize downloads a URL, and clones a git address where it expects a folder, even if a file has that name.
	urlPattern = regexp.MustCompile(`(?i)^(?:https?:|[a-z0-9+]+://)`)
	gitPattern = regexp.MustCompile(`(?i)^(?:git::|github\.com[/:]|[a-z][a-z0-9-]*@.*[/:])`)
	// hostPattern matches what is more likely a remote address than a missing file.
	hostPattern = regexp.MustCompile(`^[^/.]+\.[^/]+/`)
)

// locate returns the path in the source that a reference in dir names, or "" after adding a problem.
func (t *tree) locate(dir, reference, origin string) (name string, isDir bool) {
	name = path.Join(dir, reference)
	info, err := fs.Stat(t.source, name)
	switch {
	case urlPattern.MatchString(reference), err != nil && (gitPattern.MatchString(reference) || hostPattern.MatchString(reference)):
		public := helm.PublicAddress(label.Redact(reference))
		t.problems.Add(problem.Errorf(origin, "%s is a remote reference, which cannot be locked", public).
			WithFix("download it beside the kustomization, for example with `kustomize localize`"))
	case err != nil || path.IsAbs(reference):
		t.problems.Add(problem.Errorf(origin, "%s does not exist", t.displayName(name)).
			WithFix("write the path relative to the kustomization"))
	default:
		return name, info.IsDir()
	}
	return "", false
}

// followData copies a file whose bytes a generator takes. It may be written KEY=PATH.
func (t *tree) followData(dir, reference, origin string) {
	if _, after, keyed := strings.Cut(reference, "="); keyed && !urlPattern.MatchString(reference) {
		reference = after
	}
	if name, _ := t.locate(dir, reference, origin); name != "" {
		t.copyData(name, origin)
	}
}

// followFile copies a file that kustomize parses, and returns its documents if it is YAML.
func (t *tree) followFile(dir, reference, origin string) []*yaml.Node {
	if reference == "" {
		return nil
	}
	name, _ := t.locate(dir, reference, origin)
	if name == "" {
		return nil
	}
	return t.parse(t.displayName(name), t.copyText(name, origin))
}

// followResource is like followFile, for a reference that may also name a kustomization's folder.
func (t *tree) followResource(dir, reference, origin string) []*yaml.Node {
	name, isDir := t.locate(dir, reference, origin)
	switch {
	case name == "":
	case gitPattern.MatchString(reference):
		t.problems.Add(problem.Errorf(origin, "kustomize takes %s for a git address, which cannot be locked", reference).
			WithFix("write ./%s", reference))
	case isDir:
		// The folder's own references are relative to its real path.
		resolved := inputfs.EvalSymlinks(t.source, name)
		t.memory.links[inMemory(name)] = inMemory(resolved)
		t.addKustomization(resolved, origin)
	default:
		return t.parse(t.displayName(name), t.copyText(name, origin))
	}
	return nil
}

// parse returns the documents in text. It reports aliases that would expand without limit, and leaves syntax errors to kustomize.
func (t *tree) parse(file, text string) []*yaml.Node {
	documents, problems := yamlfile.Parse(file, text)
	if problems != nil {
		t.problems.Add(yamlfile.CheckAliases(file, text)...)
	}
	// kustomize holds all files in memory at once, so the limit also applies to their total.
	wasWithin := t.aliasBudget >= -maxAliasedValues
	t.aliasBudget += len(text)
	for _, document := range documents {
		yamlfile.Walk(document, func(n *yaml.Node) { t.aliasBudget -= 1 + len(n.Value)/bytesPerValue })
	}
	if t.aliasBudget >= -maxAliasedValues {
		return documents
	}
	if wasWithin {
		t.problems.Add(problem.Errorf(file, "with those of the kustomization's other files, its aliases expand past the limit of %d values",
			maxAliasedValues).WithFix("use fewer nested aliases"))
	}
	return nil
}

// parseInline is like parse, for YAML that is written inside a kustomization at origin.
func (t *tree) parseInline(origin, text string) []*yaml.Node {
	first := len(t.problems)
	documents := t.parse(origin, text)
	for i := first; i < len(t.problems); i++ {
		t.problems[i].Origin = origin
	}
	return documents
}
