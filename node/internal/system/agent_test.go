package system

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

func TestANewAgentIsTriedFromTheStore(t *testing.T) {
	s := newSystem(t)
	staged := s.stage()
	digest, size, err := staged.Blobs.Put(strings.NewReader("agent"))
	must(t, err)
	entry := disk.Entry{Kind: disk.File, Mode: 0o755, Digest: digest, Size: size}
	staged.Files = append(staged.Files, state.File{Path: "/opt/bin/waybill-node", Entry: entry, FromFile: &bundle.FileReference{}})
	s.program = func(string, []string) (string, error) {
		content, err := os.ReadFile(s.root + loaderPrograms + "/waybill-node")
		must(t, err)
		return "", errors.New(string(content) + " crashes")
	}
	err = s.TryAgent(t.Context(), state.Generation{}, staged)
	wantError(t, err, "agent crashes", "nothing was changed")
	equal(t, "kind", errkind.Of(err), errkind.Refused)
	equal(t, "calls", s.called(""), []string{"waybill-node self-test"})
	equal(t, "programs are left", s.exists("/opt/waybill"), false)

	must(t, s.TryAgent(t.Context(), staged.Generation, staged))
	must(t, s.TryAgent(t.Context(), staged.Generation, s.stage()))
	equal(t, "calls without a new agent", s.called(""), nil)
}
