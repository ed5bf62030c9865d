package node

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/planner"
	"github.com/waybill-dev/waybill/node/internal/state"
)

const maxDiffSize = 1 << 20

// diff returns the unified diff of a file, or the reason why it is not shown.
func (c *change) diff(file planner.Change) (text, withheld string) {
	for _, side := range []*state.File{file.Old, file.New} {
		switch {
		case side == nil:
		case side.Secret:
			return "", "not shown: it holds a secret"
		case side.FromImage != nil:
			return "", "out of an image"
		}
	}
	// A file that is not world-readable, such as a kubeconfig, may hold a secret that someone else put there.
	private := func(e disk.Entry) bool { return e.Kind == disk.File && !e.Mode.WorldReadable() }
	if ((file.Adopted || file.Drifted) && private(file.Before)) || (file.Restored && private(file.After)) {
		return "", "not shown: it is private"
	}
	if max(file.Before.Size, file.After.Size) > maxDiffSize {
		return "", "not shown: it is large"
	}
	before, after, ok := c.sides(file)
	switch {
	case !ok:
		return "", "not shown: it cannot be read"
	case !isText(before) || !isText(after):
		return "", "not shown: it is not text"
	case c.holdsSecret(before) || c.holdsSecret(after):
		return "", "not shown: it holds a secret"
	}
	_, text, _ = strings.Cut(string(diff.Diff("a"+file.Path, before, "b"+file.Path, after)), "\n")
	return text, ""
}

func (c *change) sides(file planner.Change) (before, after []byte, ok bool) {
	if file.Before.Kind == disk.File {
		var err error
		if before, err = c.store.Disk.ReadFile(file.Path, maxDiffSize); err != nil {
			return nil, nil, false
		}
	}
	after, ok = c.contents[file.After.Digest]
	if ok || file.After.Kind != disk.File {
		return before, after, true
	}
	after, ok = c.blobs().Read(file.After.Digest, maxDiffSize)
	return before, after, ok
}

// holdsSecret reports whether content contains the value of a secret fact, as a hand-written proxy drop-in may.
func (c *change) holdsSecret(content []byte) bool {
	for _, secret := range append(c.store.Secrets(c.release), c.secrets...) {
		if bytes.Contains(content, []byte(secret)) {
			return true
		}
	}
	return false
}

func isText(content []byte) bool {
	return utf8.Valid(content) && !bytes.ContainsFunc(content, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}
