package transition

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
)

func TestDefinitionsCountWithoutBeingDeclared(t *testing.T) {
	const template, dropIn = hostpath.UnitFolder + "/each@.service", hostpath.UnitFolder + "/theirs.service.d/a.conf"
	first, second := bundle.Service{Name: "each@first.service"}, bundle.Service{Name: "each@second.service"}
	theirs, quiet := bundle.Service{Name: "theirs.service", Health: "http://127.0.0.1/"}, bundle.Service{Name: "quiet.service"}
	files := []bundle.File{{Path: template}, {Path: dropIn}}
	from := bundle.NodeGroup{Services: []bundle.Service{theirs, first, second, quiet}, Files: files}
	to := bundle.NodeGroup{Services: []bundle.Service{first, quiet}, Files: files[:1]}
	stop, restart := Actions(from, to, files, nil)
	want := [][]bundle.Service{{second}, {{Name: "theirs.service", Optional: true}, first}}
	if diff := cmp.Diff(want, [][]bundle.Service{stop, restart}); diff != "" {
		t.Errorf("stops and restarts (-want +got):\n%s", diff)
	}
}
