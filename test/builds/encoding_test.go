package builds_test

import (
	"strings"
	"testing"
)

func TestDamagedTextIsRefusedWithItsCause(t *testing.T) {
	const (
		withValues = bare + "components: [{path: app, valuesFiles: [v.yaml]}]"
		latin      = "a: b\n# caf\xe9\n"
		indented   = "a:\n\u00a0\u00a0b: c\n"
	)
	for cause, tree := range map[string]files{
		`v.yaml:2: .*byte 0xe9 is not UTF-8`:        app(files{"release.yaml": withValues, "v.yaml": latin}),
		`v.yaml:2: .*no-break space`:                app(files{"release.yaml": withValues, "v.yaml": indented}),
		`values.yaml:2: .*byte 0xe9 is not UTF-8`:   app(files{"app/values.yaml": latin}),
		`values.yaml:1: this line holds a Markdown`: app(files{"app/values.yaml": "```yaml\na: b\n```\n"}),
		`kustomization.yaml:2: .*not UTF-8`:         {"release.yaml": bare + "components: [{kustomize: k}]", "k/kustomization.yaml": latin},
	} {
		t.Run(cause, func(t *testing.T) { refused(t, tree, cause) })
	}
}

func TestAManifestIndentedWithNoBreakSpacesGetsAWarning(t *testing.T) {
	const manifest = "apiVersion: example.com/v1\nkind: Shop\nmetadata: {name: a}\nspec:\n\u00a0\u00a0size: 3\n"
	r := build(t, files{"release.yaml": bare + "components: [{name: a, manifests: m.yaml}]", "m.yaml": manifest})
	if got := r.Problems.Error(); !strings.Contains(got, "m.yaml:5: warning: this line holds a no-break space") {
		t.Errorf("got %q", got)
	}
}
