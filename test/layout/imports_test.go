// Package layout_test enforces the rules of docs/architecture.md about which package may import, call and name what.
package layout_test

import (
	"go/ast"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

const module = "github.com/waybill-dev/waybill/"

// productImports returns the imports of each package outside test/. The module's own packages are written as ./PATH.
func productImports(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	for _, f := range sourceFiles(t) {
		if f.isTest() {
			continue
		}
		name := "./" + f.dir()
		imports[name] = slices.Clip(imports[name]) // a package with no imports is listed too
		for _, spec := range f.Imports {
			imported, _ := stringValue(spec.Path)
			imports[name] = append(imports[name], strings.Replace(imported, module, "./", 1))
		}
	}
	return imports
}

// folder returns the top folder of one of our packages, and "" for any other package.
func folder(name string) string {
	if parts := strings.Split(name, "/"); parts[0] == "." {
		return parts[1]
	}
	return ""
}

func anyUnder(names []string, dir string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return isUnder(name, dir) })
}

func TestEachFolderImportsOnlyThoseBelowIt(t *testing.T) {
	above := func(folders ...string) []string { return append(folders, "problem", "event", "internal") }
	mayImport := map[string][]string{
		"problem":   {},
		"event":     {},
		"charts":    {},
		"overlays":  {},
		"internal":  {"problem", "event"},
		"packaging": above(),
		"bundle":    above(),
		"builder":   above("bundle", "charts", "overlays"),
		"registry":  above("bundle"),
		"rollout":   above("bundle"),
		"cluster":   above("bundle", "rollout"),
		"node":      above("bundle", "registry"),
		"agent":     above("bundle", "node", "registry", "rollout"),
		"pipeline":  above("builder", "bundle", "cluster", "registry", "rollout"),
		"cmd":       above("agent", "pipeline", "builder", "bundle", "cluster", "node", "registry", "rollout"),
	}
	for name, imports := range productImports(t) {
		allowed, known := mayImport[folder(name)]
		if !known {
			t.Errorf("%s is in a folder that has no rule", name)
		}
		for _, imported := range imports {
			if !slices.Contains(append(allowed, "", folder(name)), folder(imported)) {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
	}
}

// A command may use the types and constants of a lower package, and the methods of a value that a workflow gave it.
func TestCommandsCallNoFunctionBelowPipelineAndAgent(t *testing.T) {
	functions := map[string]bool{}
	for _, f := range sourceFiles(t) {
		isLower := slices.Contains([]string{"builder", "bundle", "cluster", "node", "registry", "rollout"}, folder("./"+f.path))
		for _, declaration := range f.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil && isLower {
				functions[module+f.dir()+"."+function.Name.Name] = true
			}
		}
	}
	for _, f := range sourceFiles(t) {
		f.imported(func(use *ast.SelectorExpr, from string) {
			if isUnder(f.path, "cmd") && !f.isTest() && functions[from+"."+use.Sel.Name] {
				t.Errorf("%s calls %s.%s; move that work into pipeline or agent", f.at(use), use.X, use.Sel)
			}
		})
	}
}

func TestEachLargeLibraryHasOneImporter(t *testing.T) {
	packages := productImports(t)
	for _, library := range []string{"helm.sh/helm", "github.com/sigstore/cosign", "sigs.k8s.io/kustomize/api/krusty"} {
		importers := slices.DeleteFunc(slices.Sorted(maps.Keys(packages)), func(name string) bool {
			return !anyUnder(packages[name], library)
		})
		if len(importers) != 1 {
			t.Errorf("%s is imported by %q", library, importers)
		}
	}
}

func TestTheAgentAndTheBundleFormatLinkNoLargeLibrary(t *testing.T) {
	notOnNodes := []string{
		module + "builder", module + "cluster", module + "pipeline", "helm.sh/helm", "sigs.k8s.io/kustomize", "github.com/sigstore/cosign",
		"github.com/aws", "github.com/Azure", "cloud.google.com", "google.golang.org/api", "github.com/hashicorp/vault",
		"github.com/gophercloud", "github.com/aliyun", "github.com/alibabacloud-go",
		"k8s.io/api", "k8s.io/client-go/kubernetes", "k8s.io/client-go/dynamic",
	}
	for pattern, banned := range map[string][]string{
		"agent/...":        notOnNodes,
		"cmd/waybill-node": notOnNodes,
		"bundle":           {"github.com/google/go-containerregistry/pkg/v1/remote", "k8s.io"},
	} {
		linked := strings.Fields(tool.Output(t, exec.CommandContext(t.Context(), "go", "list", "-deps", module+pattern)))
		if len(linked) == 0 {
			t.Errorf("%s matches no package", pattern)
		}
		for _, library := range banned {
			if anyUnder(linked, library) {
				t.Errorf("%s links %s", pattern, library)
			}
		}
	}
}

func TestTheAgentHasOneKubernetesClient(t *testing.T) {
	for _, f := range sourceFiles(t) {
		f.imported(func(use *ast.SelectorExpr, from string) {
			connects := from == "k8s.io/client-go/transport" || (from == "k8s.io/client-go/rest" && strings.Contains(use.Sel.Name, "For"))
			if connects && !f.isTest() && slices.Contains([]string{"agent", "node", "rollout"}, folder("./"+f.path)) {
				t.Errorf("%s calls %s.%s; use internal/kube", f.at(use), use.X, use.Sel)
			}
		})
	}
}

func TestTheAgentStaysUnder40MB(t *testing.T) {
	info, err := os.Stat(tool.Build(t, "waybill-node"))
	if err != nil {
		t.Fatal(err)
	}
	if info.Size() >= 40_000_000 {
		t.Errorf("waybill-node has %d bytes", info.Size())
	}
}

func TestPackagesHaveACommentAndANameOfTheirOwn(t *testing.T) {
	dirs, documented := map[string][]string{}, map[string]bool{}
	for _, f := range sourceFiles(t) {
		if !strings.HasSuffix(f.path, "_test.go") {
			dirs[f.Name.Name] = slices.Compact(slices.Sorted(slices.Values(append(dirs[f.Name.Name], f.dir()))))
			documented[f.dir()] = documented[f.dir()] || f.Doc != nil
		}
	}
	for name, dirs := range dirs {
		if len(dirs) > 1 && name != "main" {
			t.Errorf("%q are all called %s", dirs, name)
		}
	}
	for dir, hasComment := range documented {
		if !hasComment {
			t.Errorf("%s has no package comment", dir)
		}
	}
}

func TestOnlyAProgramExits(t *testing.T) {
	for _, f := range sourceFiles(t) {
		f.imported(func(use *ast.SelectorExpr, from string) {
			name := use.Sel.Name
			exits := (name == "Exit" && (from == "os" || from == "syscall")) || (from == "log" && strings.HasPrefix(name, "Fatal"))
			if exits && f.isLibrary() {
				t.Errorf("%s calls %s.%s; return an error", f.at(use), from, name)
			}
		})
	}
}

func TestNothingImportsUnsafe(t *testing.T) {
	for _, f := range sourceFiles(t) {
		for _, spec := range f.Imports {
			if spec.Path.Value == `"unsafe"` {
				t.Errorf("%s imports unsafe", f.at(spec))
			}
		}
	}
}

// An alias would export every method of an internal type, and the documentation would show none of them.
func TestNoExportedTypeIsAnAlias(t *testing.T) {
	for _, f := range sourceFiles(t) {
		if !f.isLibrary() || strings.Contains("/"+f.path, "/internal/") {
			continue
		}
		for node := range ast.Preorder(f.File) {
			if spec, ok := node.(*ast.TypeSpec); ok && spec.Assign.IsValid() && spec.Name.IsExported() {
				t.Errorf("%s: %s is an alias", f.at(spec), spec.Name)
			}
		}
	}
}
