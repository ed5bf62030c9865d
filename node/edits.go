package node

import (
	"maps"
	"slices"

	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// An edit is the content of a file that was changed by hand.
type edit struct{ path, digest string }

// edits returns the manual edits that the change would lose unless they are copied out of the release's state.
func (c *change) edits() (edits []edit) {
	for _, file := range c.plan.Changes {
		if file.Edited {
			edits = append(edits, edit{file.Path, file.Before.Digest})
		}
	}
	if c.operation != uninstallOperation {
		return edits
	}
	for _, name := range slices.Sorted(maps.Keys(c.release.Edits)) {
		if digest := c.release.Edits[name].Digest; c.blobs().Intact(digest) {
			edits = append(edits, edit{name, digest})
		}
	}
	return edits
}

// keepEdits copies each edit from its blob, which must already be stored.
func (c *change) keepEdits() error {
	for _, e := range c.edits() {
		if err := c.store.KeepEdit(c.release.Name, e.path, e.digest, c.blobs().Path(e.digest)); err != nil {
			return err
		}
	}
	return nil
}

// editWarnings says where each edit is kept, or would be.
func (c *change) editWarnings() (warnings problem.List) {
	verb := "is"
	if c.readOnly {
		verb = "would be"
	}
	for _, e := range c.edits() {
		copyPath := c.store.Disk.Outside(state.EditPath(c.release.Name, e.path, e.digest))
		warnings.Add(problem.Warnf(e.path, "it had been changed by hand; that version %s kept as %s", verb, copyPath))
	}
	return warnings
}
