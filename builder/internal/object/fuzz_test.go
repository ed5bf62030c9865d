package object

import (
	"bytes"
	"testing"
)

// FuzzParse checks that the canonical form of any manifest reads back unchanged.
func FuzzParse(f *testing.F) {
	f.Add("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {}}\n" +
		"data: &d\n  b: 'yes'\n  c: |\n    text\nx: {<<: *d, n: 0644}\n")
	f.Add("kind: List\nitems:\n- {apiVersion: batch/v1, kind: Job, metadata: {generateName: a-, annotations: {helm.sh/hook: test}}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		objects, problems := Parse("in", text)
		if problems != nil {
			return
		}
		first, err := Encode(objects)
		if err != nil {
			return
		}
		objects, problems = Parse("out", string(first))
		if second, err := Encode(objects); !bytes.Equal(first, second) {
			t.Errorf("this manifest:\n%s\nreads back as:\n%s%v %v", first, second, problems, err)
		}
	})
}
