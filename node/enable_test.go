package node

import (
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/errkind"
)

func TestAlsoEnablesInstancesAndTheHostsOwnUnits(t *testing.T) {
	const vendor, wants = "/usr/lib/systemd/system/", "/etc/systemd/system/x.target.wants/"
	h := newHost(t)
	h.link("/lib", "usr/lib")
	for name, also := range map[string]string{
		"first.socket": "second.timer a.service", "second.timer": "", "enabled.service": "", "masked.service": "",
	} {
		h.write(vendor+name, 0o644, "[Install]\nWantedBy=x.target\nAlso="+also+"\n")
	}
	h.link(wants+"enabled.service", "/lib/systemd/system/enabled.service")
	h.link("/etc/systemd/system/masked.service", "/dev/null")
	before := h.tree()
	release := newRelease(t, "a", "1").file("/etc/systemd/system/each@.service", 0o644, "[Install]\nWantedBy=x.target\n").
		unit("a.service", "Also=first.socket each@%p.service enabled.service masked.service absent.service")
	contains(t, strings.Join(h.mustApply(release, defaults()).Warnings, "\n"), "masked.service", "absent.service")
	links := map[string]string{}
	for name, entry := range h.tree() {
		if unit, ok := strings.CutPrefix(name, wants); ok {
			links[unit] = entry
		}
	}
	equal(t, "links", links, map[string]string{
		"first.socket": "-> " + vendor + "first.socket", "second.timer": "-> " + vendor + "second.timer",
		"each@a.service": "-> /etc/systemd/system/each@.service", "enabled.service": "-> /lib/systemd/system/enabled.service",
	})
	equal(t, "changed again", h.mustApply(release, defaults()).Changed, false)

	h.mustApply(newRelease(t, "b", "1").unit("b.service", "Also=second.timer"), alongside())
	h.refuses(newRelease(t, "c", "1").unit("c.service", "Also=../x.service"), alongside(), errkind.BadInput, "Also in its [Install]")
	for _, name := range []string{"b", "a"} {
		_, err := h.Uninstall(t.Context(), name, ChangeOptions{})
		must(t, err)
	}
	equal(t, "tree", h.tree(), before)
}
