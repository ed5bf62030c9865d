// Command generate writes what follows from the components: each chart's values.yaml, the
// label reference and the release file's JSON Schema. Its argument is the repository's root.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
)

func main() {
	root := os.Args[1]
	files, err := generate(root)
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(root, name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the files by their path under root.
func generate(root string) (map[string][]byte, error) {
	charts := os.DirFS(filepath.Join(root, "charts"))
	components, problems := component.LoadBuiltin(charts)
	external, externalProblems := component.LoadExternal(charts)
	catalogue, more := resolve.NewCatalogue(components, external, nil)
	if err := slices.Concat(problems, externalProblems, more).Err(); err != nil {
		return nil, err
	}
	files, err := valuesFiles(catalogue)
	if err != nil {
		return nil, err
	}
	reference, referenceErr := labelReference(catalogue)
	schema, schemaErr := releaseSchema(catalogue)
	files["docs/labels.md"], files["docs/release.schema.json"] = reference, schema
	return files, errors.Join(referenceErr, schemaErr)
}
