//go:build lab

package lab_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/node"
)

// years moves every machine's clock on, a month at a time, until the first certificates have expired. Nothing else touches the nodes.
func years(t *testing.T, l *lab) {
	p := current(olderContainerd, "")
	f := l.followGuide(t, l.guideRelease(t, "1.0.0", p))
	f.awaitWorking(p)
	start := time.Now()
	for month := 1; month <= 13; month++ {
		t.Logf("Month %d", month)
		now := time.Now().AddDate(0, month, 0)
		f.together(f.machines, fmt.Sprintf("date --set @%d >/dev/null", now.Unix()))
		eventually(t, "the nodes have done what was due", func() (err error) {
			for _, m := range f.machines {
				err = errors.Join(err, m.isMaintained(now))
			}
			return err
		})
		f.awaitWorking(p)
	}

	first := start.AddDate(1, 0, 0)
	for _, m := range f.machines {
		equal(t, "the clock of "+m.name+" is past the first year", m.now().After(first), true)
		t.Log(m.name, m.run("waybill-node check; journalctl --no-pager -o short-iso -u waybill-maintain@node -u waybill-watch"))
	}
	for _, m := range f.controlPlane() {
		equal(t, "snapshots kept", m.run("ls /var/lib/etcd-snapshots/scheduled-*.db | wc -l"), 5)
	}
}

// isMaintained returns nil once the timer's run at the new time has ended, and no certificate or restart is due.
func (m *machine) isMaintained(since time.Time) error {
	ran := m.try(fmt.Sprintf(`ended=$(systemctl show --timestamp=unix --value -p InactiveEnterTimestamp waybill-maintain@node)
[ "${ended#@}" -ge %d ]; ! systemctl is-failed waybill-maintain@node`, since.Unix()))
	if ran.code != 0 {
		return fmt.Errorf("%s has not finished a run: %s", m.name, ran.stdout)
	}
	var all struct{ Releases []node.Status }
	o := m.try("waybill-node status -o json")
	if err := errors.Join(o.err(), json.Unmarshal([]byte(o.stdout), &all)); err != nil {
		return err
	}
	status := all.Releases[0]
	err := unless(len(status.PendingRestarts) == 0, "%s has yet to restart %s", m.name, status.PendingRestarts)
	for _, c := range status.Certificates {
		err = errors.Join(err, unless(c.Problem == nil, "%s: %v", m.name, c.Problem))
	}
	return err
}
