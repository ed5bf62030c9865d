package label

import (
	"slices"
	"testing"
	"unicode/utf8"
)

// FuzzCanonical checks that every type has one spelling, and that words survive being joined.
func FuzzCanonical(f *testing.F) {
	for _, seed := range []string{
		"Yes", "007", "a, b,\nc", `--a="b c" --d=e\ f 'g'`, "10.0.0.0/8", "fd00::1", "Registry.example.com:5000/k8s",
		"https://user:pass@host:1/x", "proxy:3128", "proxy#/", "--token=abc", "<blank>", "a\x00b", "@:0@0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		Excerpt(text)
		for _, typ := range types() {
			spec := &Spec{Type: typ, Values: []string{"a"}}
			if once, err := spec.Canonical(text); err == nil {
				if twice, err := spec.Canonical(once); err != nil || twice != once {
					t.Errorf("as %s, %q gives %q, and that gives %q, %v", typ, text, once, twice, err)
				}
			}
		}
		if words, err := Words(text); err == nil {
			if again, err := Words(JoinWords(words)); err != nil || !slices.Equal(again, words) {
				t.Errorf("%q comes back as %q, %v", words, again, err)
			}
		}
	})
}
