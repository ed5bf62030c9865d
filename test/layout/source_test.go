package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const root = "../../"

// A sourceFile is a parsed Go file of the module.
type sourceFile struct {
	*ast.File
	positions *token.FileSet
	// path is relative to the module's root, with slashes.
	path string
}

func (f sourceFile) dir() string { return path.Dir(f.path) }

func (f sourceFile) isTest() bool {
	return strings.HasSuffix(f.path, "_test.go") || isUnder(f.path, "test")
}

// isLibrary reports whether the file is part of the product, and of no program.
func (f sourceFile) isLibrary() bool {
	return !f.isTest() && !isUnder(f.path, "cmd") && f.Name.Name != "main"
}

func (f sourceFile) at(node ast.Node) string {
	return f.path + ":" + strconv.Itoa(f.positions.Position(node.Pos()).Line)
}

// imported calls visit for each use of a name from another package, with that package's import path.
func (f sourceFile) imported(visit func(use *ast.SelectorExpr, from string)) {
	paths := map[string]string{}
	for _, spec := range f.Imports {
		from, _ := stringValue(spec.Path)
		name := path.Base(from)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		paths[name] = from
	}
	for node := range ast.Preorder(f.File) {
		if use, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := use.X.(*ast.Ident); ok && paths[name.Name] != "" {
				visit(use, paths[name.Name])
			}
		}
	}
}

func stringValue(node ast.Node) (string, bool) {
	literal, ok := node.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false
	}
	text, err := strconv.Unquote(literal.Value)
	return text, err == nil
}

func isUnder(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// parseModule reads the folders itself, so that it sees the files of every platform and build tag.
var parseModule = sync.OnceValues(func() (files []sourceFile, err error) {
	positions := token.NewFileSet()
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != root && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case filepath.Ext(name) != ".go":
			return nil
		}
		parsed, err := parser.ParseFile(positions, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		files = append(files, sourceFile{parsed, positions, strings.TrimPrefix(filepath.ToSlash(name), root)})
		return err
	})
	return files, err
})

func sourceFiles(t *testing.T) []sourceFile {
	t.Helper()
	files, err := parseModule()
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d Go files: %v", len(files), err)
	}
	return files
}
