package release

import (
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/magnum"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// ownKeyPattern matches the keys that tell a release file, even one without its header, from Magnum's YAML.
var ownKeyPattern = regexp.MustCompile(`^(?i:apiVersion|kind|version|base|extends|platforms|nodeGroups|components|overlays|images|signedImages|imagePaths|ignoreImages|allow)$`)

func isRelease(text string) bool {
	if !strings.Contains(text, ":") {
		return false
	}
	if strings.Contains(text, "apiVersion: waybill.dev/") {
		return true
	}
	documents, _ := yamlfile.Parse("", text) // Magnum's reader reports a syntax error just as well
	for _, root := range documents {
		for key := range yamlfile.Entries(root) {
			// Terraform's state has a version too.
			if ownKeyPattern.MatchString(key.Value) && yamlfile.Get(root, "terraform_version") == nil {
				return true
			}
		}
	}
	return false
}

// A placedTemplate takes effect before Labels[at].
type placedTemplate struct {
	*magnum.Template
	at int
}

// addMagnum lays a file in one of Magnum's forms over the release.
func (r *reader) addMagnum(file, text string, isAskedFor bool) bool {
	templates, problems := magnum.Read(file, text)
	if r.problems.Add(problems...); problems.Failed() {
		return false
	}
	t, problems := templates.Choose(r.template)
	if r.problems.Add(problems...); problems.Failed() {
		return false
	}
	if isAskedFor {
		r.release.TemplateName = t.Name
	}
	r.templateNames = append(r.templateNames, t.Name)
	r.release.templates = append(r.release.templates, placedTemplate{t, len(r.release.Labels)})
	return true
}

// SplitLabels puts the labels of files in Magnum's forms into Labels. That has to
// wait for the components, since where a value ends depends on what they declare.
func (r *Release) SplitLabels(known label.Catalogue) problem.List {
	var problems problem.List
	added := 0
	for _, t := range r.templates {
		settings, more := t.Settings(known)
		r.Labels, problems = slices.Insert(r.Labels, t.at+added, settings...), append(problems, more...)
		added += len(settings)
	}
	r.templates = nil
	return problems
}

// Argument returns the file's name as a command takes it.
func (r *Release) Argument() string {
	if r.File == stdinName {
		return Stdin
	}
	return label.JoinWords([]string{r.File})
}
