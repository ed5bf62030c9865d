// Package builds_test tests the builder through its exported names, as a release engineer uses it.
package builds_test

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/test/internal/built"
)

type files = map[string]string

const (
	// bare starts a release with no built-in component. Its next line is the 6th.
	bare = built.Header + "base: none\n"
	// withApp is a bare release of the component in app/.
	withApp       = bare + "components: [{path: app}]\n"
	componentHead = "apiVersion: waybill.dev/v1\nkind: Component\n"
	overlayHead   = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
	appChart      = "apiVersion: v2\nname: app\nversion: 1.0.0\n"
)

func deployment(name, image string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: ` + name + `}
spec:
  selector: {matchLabels: {app: x}}
  template:
    metadata: {labels: {app: x}}
    spec:
      containers: [{name: main, image: "` + image + `"}]
`
}

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  " + data + "\n"
}

// app returns a release of one chart, with more files or other ones.
func app(more files) files {
	all := files{"release.yaml": withApp, "app/Chart.yaml": appChart}
	maps.Copy(all, more)
	return all
}

func input(t *testing.T, tree files, set ...string) builder.Input {
	t.Helper()
	return builder.Input{File: filepath.Join(built.Tree(t, tree), "release.yaml"), Set: set}
}

func build(t *testing.T, tree files, set ...string) *built.Release {
	t.Helper()
	r, err := built.Input(t, input(t, tree, set...))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// refused checks that a build is bad input, with an error for each pattern.
func refused(t *testing.T, tree files, patterns ...string) {
	t.Helper()
	_, err := built.Input(t, input(t, tree))
	wantErrors(t, err, patterns...)
}

func wantErrors(t *testing.T, err error, patterns ...string) {
	t.Helper()
	problems, ok := errors.AsType[problem.List](err)
	if !ok {
		t.Fatalf("got the error %v, want bad input", err)
	}
	for _, p := range problems {
		if p.Severity == "error" && (p.Origin == "" || p.Fix+p.Hint.Use == "") {
			t.Errorf("this lacks a place or a fix: %s", p)
		}
	}
	wantProblems(t, slices.DeleteFunc(slices.Clone(problems), func(p problem.Problem) bool { return p.Severity != "error" }), patterns...)
}

func wantProblems(t *testing.T, problems problem.List, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		matcher := regexp.MustCompile("(?s)" + pattern)
		if !slices.ContainsFunc(problems, func(p problem.Problem) bool { return matcher.MatchString(withHint(p)) }) {
			t.Errorf("no problem matches %s in:\n%s", pattern, problems.Error())
		}
	}
}

// withHint returns a problem's text, and then its hint as [USE VALUE].
func withHint(p problem.Problem) string {
	if p.Hint.Use == "" {
		return p.String()
	}
	return p.String() + " [" + strings.TrimSpace(p.Hint.Use+" "+p.Hint.Value) + "]"
}

func wantMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for %s in:\n%s", pattern, text)
		}
	}
}

func objectNames(t *testing.T, r *built.Release, components ...string) []string {
	t.Helper()
	var names []string
	for _, o := range r.Objects(t, components...) {
		names = append(names, filepath.ToSlash(filepath.Join(o.GetKind(), o.GetNamespace(), o.GetName())))
	}
	return names
}

func configValue(t *testing.T, r *built.Release, name, key string) string {
	t.Helper()
	for _, o := range r.Objects(t) {
		if value, ok, _ := unstructured.NestedString(o.Object, "data", key); ok && o.GetName() == name {
			return value
		}
	}
	t.Fatalf("no ConfigMap %s has the key %s", name, key)
	return ""
}

func componentNames(r *built.Release) []string {
	var names []string
	for _, c := range r.Components {
		names = append(names, c.Name)
	}
	return names
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
