package builds_test

import (
	"strings"
	"testing"
)

func TestPathThatAHostCannotHoldIsRefused(t *testing.T) {
	long := strings.Repeat("n", 256)
	with := func(path, content string) files {
		return app(files{"app/component.yaml": componentHead + "hostFiles: [{path: " + path + ", " + content + "}]"})
	}
	const empty = `content: ""`
	unit := `content: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=` + long[:245] + `.target\n"`
	for name, test := range map[string]struct {
		given files
		want  string
	}{
		"file":       {with("/etc/"+long, empty), `component.yaml:\d+: .*256 bytes, and Linux allows 255`},
		"folder":     {with("/etc/"+long+"/a", empty), `256 bytes`},
		"bytes":      {with("/etc/"+strings.Repeat("é", 128), empty), `256 bytes`},
		"whole path": {with(strings.Repeat("/"+long[:99], 41), empty), `component.yaml:\d+: .*4100 bytes`},
		"bundle":     {with(strings.Repeat("/"+long[:99], 11), empty), `component.yaml:\d+: .*1100 bytes`},
		"temporary":  {with("/etc/.waybill-partial", empty), `the agent uses the name`},
		"link":       {with("/etc/systemd/system/a.service", unit), `the link that WantedBy asks for`},
	} {
		t.Run(name, func(t *testing.T) { refused(t, test.given, test.want) })
	}
	build(t, with("/etc/"+long[1:], empty))
}
