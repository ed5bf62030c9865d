package layout_test

//go:generate go test -run TestExportedNamesAreListed . -update

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

const apiFile = "testdata/api.txt"

var update = flag.Bool("update", false, "rewrite "+apiFile)

// The list makes every change to the public API visible in a review.
func TestExportedNamesAreListed(t *testing.T) {
	exported := exportedNames(t)
	if *update {
		if err := os.WriteFile(apiFile, []byte(strings.Join(exported, "")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	listed, err := os.ReadFile(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	if changes := diff.Diff(apiFile, listed, "the code", []byte(strings.Join(exported, ""))); changes != nil {
		t.Errorf("if this change is meant, run `make generate`:\n%s", changes)
	}
}

// Programs rely on the names that a release's documentation has shown, so none of them may be removed.
func TestDocumentedNamesExist(t *testing.T) {
	exported := exportedNames(t)
	for pkg, names := range map[string][]string{
		"builder":            {"New", "Builder.Build", "Builder.Lock", "Builder.Labels", "Builder.Images", "Builder.Import"},
		"bundle":             {"Read", "Pack", "Fill"},
		"bundle/diff":        {"Compare"},
		"bundle/transition":  {""}, // only the package was named
		"registry":           {"New", "WriteFolder", "NewServer", "Client.Open", "Client.Mirror"},
		"registry/signature": {"LoadKeys", "Verify"},
		"registry/signing":   {"ParsePrivateKey", "PrivateKey.Sign", "Keyless"},
		"cluster":            {"Apply", "GitOps"},
		"node":               {"New", "Node.Apply", "Node.Check", "Node.Rollback"},
		"rollout":            {"NewClient", "RunAgent"},
	} {
		for _, name := range names {
			prefix := strings.TrimSpace(pkg+": "+name) + " "
			if !slices.ContainsFunc(exported, func(line string) bool { return strings.HasPrefix(line, prefix) }) {
				t.Errorf("%sis gone", prefix)
			}
		}
	}
}

// exportedNames returns a line for each name, field and method that another module can use.
func exportedNames(t *testing.T) (lines []string) {
	var public []string
	compiled := map[string]string{}
	format := "{{.ImportPath}} {{.Name}} {{.Export}}"
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", format, module+"...")
	for line := range strings.Lines(tool.Output(t, list)) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		path := fields[0]
		if fields[1] != "main" && !strings.Contains(path+"/", "/internal/") && !strings.HasPrefix(path, module+"test/") {
			public, compiled[path] = append(public, path), fields[2]
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})
	for _, path := range public {
		p, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.Scope().Names() {
			for _, declaration := range declarations(p.Scope().Lookup(name)) {
				lines = append(lines, fmt.Sprintf("%s: %s\n", strings.TrimPrefix(path, module), declaration))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func declarations(o types.Object) []string {
	if !o.Exported() {
		return nil
	}
	short := func(p *types.Package) string { return p.Name() }
	declare := func(name string, t types.Type) string { return name + " " + types.TypeString(t, short) }
	named, ok := o.Type().(*types.Named)
	if _, isType := o.(*types.TypeName); !ok || !isType {
		return []string{declare(o.Name(), o.Type())}
	}
	lines := []string{declare(o.Name(), named.Underlying())}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		lines[0] = o.Name() + " struct"
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(declare(o.Name()+"."+field.Name(), field.Type())+" "+fields.Tag(i)))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, declare(o.Name()+"."+method.Obj().Name(), method.Type()))
		}
	}
	return lines
}
