package lock

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Merge adds what other runs have written to the lock since Read, given the lock as it is now.
// It fails if one of them has pinned something that this run needs to other content.
func (f *File) Merge(now *File) error {
	conflict := cmp.Or(
		f.Images.merge(&now.Images, Image.Equal),
		f.Charts.merge(&now.Charts, func(a, b Chart) bool { return a.Digest == b.Digest }),
		f.Components.merge(&now.Components, func(a, b Component) bool { return a.Digest == b.Digest }),
	)
	if conflict != "" {
		return fmt.Errorf("%s: another run has just pinned %s to another digest; run the command again", f.Path, conflict)
	}
	// A signature that another run has checked stays on record.
	for source, theirs := range now.Images.entries {
		ours, ok := f.Images.entries[source]
		if ok && ours.Equal(theirs) && !slices.Equal(theirs.SignedBy, f.Images.read[source].SignedBy) {
			f.PutImage(theirs)
		}
	}
	return nil
}

// merge returns the first key that both sides have pinned differently, or "".
func (t *Table[E]) merge(now *Table[E], same func(a, b E) bool) (conflict string) {
	maps.DeleteFunc(t.entries, func(key string, _ E) bool {
		_, kept := now.entries[key]
		return !kept && !t.needed[key]
	})
	for _, theirs := range now.sorted() {
		key := theirs.key()
		read, wasRead := t.read[key]
		ours, have := t.entries[key]
		switch {
		case wasRead && same(read, theirs): // only this run can have changed it
		case !have || !t.needed[key]:
			t.entries[key] = theirs
		case !same(ours, theirs):
			return key
		}
	}
	return ""
}
