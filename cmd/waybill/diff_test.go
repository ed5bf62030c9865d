package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/waybill-dev/waybill/bundle/diff"
)

const hostile = "` ``` <img src=x> [a](b) **c**\n# d\x1b[2J"

func viewOf(changes ...diff.Change) diffView {
	return diffView{Report: &diff.Report{Changed: true, Labels: changes, Irreversible: []string{hostile}}}
}

func TestAReleasesTextStaysText(t *testing.T) {
	r := viewOf(diff.Change{Name: hostile, Action: diff.Changed, Old: hostile, New: "`", Diff: " ```\n+" + hostile + "\n"})
	var page strings.Builder
	if err := goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(r.markdown()), &page); err != nil {
		t.Fatal(err)
	}
	for _, tag := range []string{"<img", "<a ", "<strong>", "<h1>"} {
		if strings.Contains(page.String(), tag) {
			t.Errorf("%s got into:\n%s", tag, &page)
		}
	}
	if text := r.text(false); strings.Contains(text, "\x1b") || !strings.Contains(r.text(true), "\x1b[32m") {
		t.Errorf("only colours may be escapes, and only on request:\n%q", text)
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	var changes []diff.Change
	for i := range 5000 {
		changes = append(changes, diff.Change{Name: fmt.Sprint("ConfigMap/default/", i), Action: diff.Changed, Diff: "-a\n+b\n"})
	}
	text := viewOf(changes...).markdown()
	if len(text) > 65536 || !strings.Contains(text, "Irreversible") || !strings.Contains(text, "cut to fit") {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-200:])
	}
}
