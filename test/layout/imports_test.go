// Package layout_test holds the import rules of docs/architecture.md.
package layout_test

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

const module = "github.com/waybill-dev/waybill/"

// list returns, for each package of the product, the packages in one of `go list`'s fields.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	packages := map[string][]string{}
	output := tool.Output(t, exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"..."))
	for line := range strings.Lines(output) {
		if fields := strings.Fields(strings.ReplaceAll(line, module, "./")); !isTestTooling(fields[0]) {
			packages[fields[0]] = fields[1:]
		}
	}
	return packages
}

func isTestTooling(name string) bool {
	return folder(name) == "test"
}

// folder returns the top folder of one of our packages, and "" for any other.
func folder(name string) string {
	if parts := strings.Split(name, "/"); parts[0] == "." {
		return parts[1]
	}
	return ""
}

func anyUnder(names []string, prefix string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name+"/", prefix+"/") })
}

func TestDataFlowsOneWay(t *testing.T) {
	mayImport := map[string][]string{
		"problem": {}, "event": {}, "internal": {}, "charts": {}, "overlays": {}, "bundle": {}, "packaging": {},
		"builder":  {"bundle", "charts", "overlays"},
		"registry": {"bundle"},
		"rollout":  {"bundle"},
		"cluster":  {"bundle", "rollout"},
		"node":     {"bundle", "registry"},
		"pipeline": {"builder", "bundle", "cluster", "registry", "rollout"},
		"cmd":      {"builder", "bundle", "cluster", "node", "pipeline", "registry", "rollout"},
	}
	for name, imports := range list(t, "Imports") {
		allowed, known := mayImport[folder(name)]
		if !known {
			t.Errorf("%s is in a folder that has no rule", name)
		}
		for _, imported := range imports {
			if !slices.Contains(append(allowed, "", "problem", "event", "internal", folder(name)), folder(imported)) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestEachLargeLibraryHasOneImporter(t *testing.T) {
	packages := list(t, "Imports")
	for _, library := range []string{"helm.sh/helm", "github.com/sigstore/cosign", "sigs.k8s.io/kustomize/api/krusty"} {
		importers := slices.DeleteFunc(slices.Sorted(maps.Keys(packages)), func(name string) bool { return !anyUnder(packages[name], library) })
		if len(importers) != 1 {
			t.Errorf("%s is imported by %q", library, importers)
		}
	}
}

func TestWhatMustStaySmallDoes(t *testing.T) {
	packages := list(t, "Deps")
	for name, banned := range map[string][]string{
		"./cmd/waybill-node": {"./builder", "./cluster", "helm.sh/helm", "sigs.k8s.io/kustomize", "github.com/sigstore/cosign", "./test"},
		"./cmd/waybill":      {"./test"},
		"./bundle":           {"github.com/google/go-containerregistry/pkg/v1/remote", "k8s.io"},
	} {
		for _, library := range banned {
			if packages[name] == nil || anyUnder(packages[name], library) {
				t.Errorf("%s links %s", name, library)
			}
		}
	}
}

func TestEveryPackageSaysItsJob(t *testing.T) {
	output := tool.Output(t, exec.CommandContext(t.Context(), "go", "list", "-f", `{{if and .GoFiles (not .Doc)}}{{.ImportPath}}{{end}}`, module+"..."))
	if undocumented := strings.Fields(output); len(undocumented) > 0 {
		t.Errorf("no package comment in %q", undocumented)
	}
}

// An alias would promise every method of an internal type, unseen in the documentation.
func TestNoExportedTypeIsAnAliasOfAnother(t *testing.T) {
	format := `{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	alias := regexp.MustCompile(`(?m)^type [A-Z]\w* = .*`)
	for line := range strings.Lines(tool.Output(t, exec.CommandContext(t.Context(), "go", "list", "-f", format, module+"..."))) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if file == "" || strings.Contains(name+"/", "/internal/") {
			continue
		}
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if found := alias.Find(text); found != nil {
			t.Errorf("%s: %s", file, found)
		}
	}
}
