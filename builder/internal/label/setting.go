package label

import "strings"

// A Setting is one label as somebody wrote it.
type Setting struct {
	// Name is as written; Key is its canonical spelling.
	Name  string
	Value string
	// Origin is "file:line", or what the caller calls its overrides.
	Origin string
	// Unset takes back what an earlier layer set.
	Unset bool
	// Err says why Value cannot be used. It is reported only if no later layer sets the label.
	Err *ValueError
}

// Key returns the canonical spelling of the name.
func (s Setting) Key() string { return Key(s.Name) }

// Key returns a name in lower case, with underscores for hyphens.
func Key(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}
