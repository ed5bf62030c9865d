package node

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

// keptEdits returns the content of each copy, in order, having checked that the output named it and that it is private.
func (h *testHost) keptEdits() (contents []string) {
	h.t.Helper()
	names, err := filepath.Glob(h.path(state.Folder + "/edits/*/*"))
	must(h.t, err)
	for _, name := range names {
		contains(h.t, h.output.String(), "is kept as "+name)
		info, err := os.Stat(name)
		must(h.t, err)
		equal(h.t, "mode of "+name, info.Mode(), 0o600)
		content, err := os.ReadFile(name)
		must(h.t, err)
		contents = append(contents, string(content))
	}
	slices.Sort(contents)
	return contents
}

func TestEveryEditOutlivesItsRelease(t *testing.T) {
	const adopted = "/etc/containerd/config.toml"
	h := usedHost(t)
	before := h.tree()
	for _, text := range []string{"first", "second"} {
		h.mustApply(platform(t, "1"), adopting())
		h.write(kubeletConfig, 0o644, text)
	}
	h.mustApply(platform(t, "2"), defaults())
	h.write(kubeletConfig, 0o644, "third")
	h.write(adopted, 0o644, "fourth")

	allow := h.forbidWrites()
	result, err := h.Uninstall(t.Context(), "", ChangeOptions{DryRun: true})
	must(t, err)
	contains(t, strings.Join(result.Warnings, "\n"), kubeletConfig, adopted, "would be kept")
	allow()
	for range 2 {
		_, err = h.Uninstall(t.Context(), "", ChangeOptions{})
		must(t, err)
	}
	equal(t, "tree", h.tree(), before)
	equal(t, "edits", h.keptEdits(), []string{"first", "fourth", "second", "third"})
}

func TestEditAfterAnInterruptionIsKept(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	ctx, cancel := context.WithCancel(t.Context())
	h.run().fail = func(call string) error {
		if call == "reload" {
			cancel()
		}
		return ctx.Err()
	}
	_, err := h.apply(ctx, platform(t, "2"), defaults())
	wantError(t, err, errkind.Failed, "unfinished")
	h.write(kubeletConfig, 0o644, "meanwhile")
	h.run()
	_, err = h.Recover(t.Context(), false)
	must(t, err)
	equal(t, "edits", h.keptEdits(), []string{"meanwhile"})
}
