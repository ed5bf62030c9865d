// Package importer converts other tools' files into release documents, and writes a label set out as a release file.
//
// It reads the forms in which Magnum's users keep their labels. That takes two steps: readMagnum recognises the form and finds
// the templates in a file, and template.settings then splits k=v,k=v strings, for which it needs to know the labels.
package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// releaseKeyPattern matches the keys that show YAML to be a release file, even one that lacks its header.
var releaseKeyPattern = regexp.MustCompile(`^(?i:apiVersion|kind|version|base|extends|platforms|nodeGroups|components|overlays|` +
	`images|signedImages|imagePaths|ignoreImages|allow)$`)

// IsForeign reports whether text is something other than a release file, and so is for Convert to read.
func IsForeign(text string) bool {
	if !strings.Contains(text, ":") {
		return true
	}
	if strings.Contains(text, "apiVersion: waybill.dev/") {
		return false
	}
	documents, _ := yamlfile.Parse("", text) // readYAML reports a syntax error just as well
	for _, root := range documents {
		for key := range yamlfile.Entries(root) {
			// Terraform's state has a version too.
			if releaseKeyPattern.MatchString(key.Value) && yamlfile.Get(root, "terraform_version") == nil {
				return false
			}
		}
	}
	return true
}

// Convert returns the files with a Document for each foreign one. templateName picks among the templates in such a file.
// It leaves out a file that it cannot read, and returns nil if that is the last one, which the user named.
func Convert(files []release.File, templateName string, known label.Known) ([]release.File, problem.List) {
	var (
		converted []release.File
		names     []string
		problems  problem.List
		failed    bool
	)
	for i, file := range files {
		if file.Document != nil {
			converted = append(converted, file)
			continue
		}
		t, more := readTemplate(file, templateName)
		problems.Add(more...)
		if t == nil && i == len(files)-1 {
			return nil, problems
		}
		if t == nil {
			failed = true
			continue
		}
		settings, more := t.settings(vocabulary{known})
		problems.Add(more...)
		file.Document, file.Title = &release.Document{Labels: settings}, t.name
		converted, names = append(converted, file), append(names, t.name)
	}
	if templateName != "" && !slices.Contains(names, templateName) && !failed {
		problems.Add(noSuchTemplate(files[len(files)-1].Name, templateName, names))
	}
	return converted, problems
}

// readTemplate returns nil if there is an error.
func readTemplate(file release.File, name string) (*template, problem.List) {
	all, problems := readMagnum(file.Name, file.Text)
	if problems.Failed() {
		return nil, problems
	}
	t, more := all.choose(name)
	return t, append(problems, more...)
}
