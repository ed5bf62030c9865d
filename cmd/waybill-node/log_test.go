package main

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
)

func TestLogHasPlainLines(t *testing.T) {
	var output strings.Builder
	cmd := newApply()
	cmd.SetErr(cli.Escaped(&output))
	log := slog.New(plainHandler{cmd: cmd})
	log.Debug("not shown")
	log.Info("Restarting \x1b[2Ja.service")
	log.With("node", "w").WithGroup("pod").Warn("eviction failed", "name", "a\nerror: forged", "tries", 2)
	log.Warn("it exists", "problem", problem.Warnf("/etc/a", "it exists").WithHint(problem.Hint{To: "take it over", Use: "Adopt"}))
	want := `Restarting \x1b[2Ja.service
warning: eviction failed node=w pod.name="a\nerror: forged" pod.tries=2
/etc/a: warning: it exists
    fix: to take it over, pass --adopt
`
	if diff := cmp.Diff(want, output.String()); diff != "" {
		t.Error(diff)
	}
}

func TestWatchSpellsHintsAsApplyDoes(t *testing.T) {
	p := problem.Errorf("/etc/a", "it exists").WithHint(problem.Hint{To: "take it over", Use: "Adopt"})
	err := explain(newRoot(), problem.Refusedf("%w", problem.List{p}))
	if !errors.Is(err, problem.ErrRefused) || err.Error() != "/etc/a: error: it exists\n    fix: to take it over, pass --adopt" {
		t.Errorf("got %v", err)
	}
}
