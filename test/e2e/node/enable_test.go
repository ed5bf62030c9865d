//go:build e2e

package node_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/internal/tool"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

func TestUnitsAreEnabledAsSystemctlWould(t *testing.T) {
	const folder, vendor, service = "/etc/systemd/system/", "/usr/lib/systemd/system/", "[Service]\nExecStart=/bin/true\n"
	files := map[string]string{
		"plain.service":  service + "[Install]\nWantedBy=multi-user.target\n",
		"static.service": service + "Environment=LONG=" + strings.Repeat("x", 5000) + "\n",
		"many.service": service + "[Install]\r\n# WantedBy=comment.target\nWantedBy=dropped.target\nWantedBy=\n" +
			"WantedBy = a.target \\\n  b.target\nRequiredBy=c.target\nAlias=other.service %p-too.service\n",
		"extended.service":               service,
		"extended.service.d/enable.conf": "[Install]\nWantedBy=d.target\n",
		"each@.service":                  service + "[Install]\nWantedBy=multi-user.target\nDefaultInstance=first\n",
		"friendly.service":               service + "[Install]\nAlso=each@third.service vendor.socket\n",
		"daily.timer":                    "[Timer]\nOnCalendar=daily\n[Install]\nWantedBy=timers.target\n",
	}
	ours, theirs, place := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "release")
	group, contents := bundle.NodeGroup{Name: "worker", Services: []bundle.Service{{Name: "each@second.service"}}}, map[string][]byte{}
	enable := []string{"--root", theirs, "enable", "each@second.service"}
	for name, content := range files {
		group.Files = append(group.Files, bundle.File{Path: folder + name, Mode: 0o644})
		contents[bundle.HostFileName("worker", folder+name)] = []byte(content)
		must(t, os.MkdirAll(filepath.Dir(theirs+folder+name), 0o755))
		must(t, os.WriteFile(theirs+folder+name, []byte(content), 0o644))
		if !strings.Contains(name, "/") {
			enable = append(enable, name)
		}
	}
	for _, root := range []string{ours, theirs} {
		must(t, os.MkdirAll(root+vendor, 0o755))
		must(t, os.WriteFile(root+vendor+"vendor.socket",
			[]byte("[Socket]\nListenStream=/run/x\n[Install]\nWantedBy=sockets.target\n"), 0o644))
	}
	tool.Run(t, tool.System, "systemctl", enable...)

	chart, err := sample.Chart("units", "1")
	must(t, err)
	release, err := bundle.Pack(bundle.Metadata{
		Name: "units", Version: "1", Chart: bundle.Chart{Digest: chart.Digest().String()}, NodeGroups: []bundle.NodeGroup{group},
	}, contents)
	must(t, err)
	must(t, registry.WriteFolder(t.Context(), place, release, chart))
	agent, err := node.New(node.Options{Root: ours})
	must(t, err)
	defer agent.Close()
	_, err = agent.Apply(t.Context(), node.ApplyOptions{Bundle: place, NoVerify: true})
	must(t, err)

	if diff := cmp.Diff(links(t, theirs), links(t, ours)); diff != "" {
		t.Errorf("links (-systemctl +ours):\n%s", diff)
	}
}

func links(t *testing.T, root string) map[string]string {
	found := map[string]string{}
	must(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			found[strings.TrimPrefix(name, root)], err = os.Readlink(name)
		}
		return err
	}))
	if len(found) == 0 {
		t.Errorf("%s has no links", root)
	}
	return found
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
