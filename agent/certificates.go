package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/rollout"
)

// reloadTask restarts, in the node's turn, the services whose certificates have been renewed. The renewal itself needs no turn.
func (h *rolloutHost) reloadTask() rollout.Task {
	run := func(ctx context.Context, begin func(drain bool) error) error {
		return h.with(func(a *Agent) error {
			restarted, err := a.Node.Reload(ctx, node.ReloadOptions{BeforeRestart: func() error { return begin(false) }})
			if h.options.OwnUnit != "" && slices.Contains(restarted, h.options.OwnUnit) {
				h.stopWatch()
			}
			return err
		})
	}
	return rollout.Task{Name: "certificates", Run: run}
}

// describeCertificates returns the earliest end of the certificates, and a warning that names those whose end is near or past.
func (h *rolloutHost) describeCertificates() (end time.Time, warning string) {
	var certificates []node.Certificate
	// Inspect reports a state that cannot be read.
	_ = h.with(func(a *Agent) (err error) {
		certificates, err = a.Node.Certificates()
		return err
	})
	var warnings []string
	for _, c := range certificates {
		if !c.NotAfter.IsZero() && (end.IsZero() || c.NotAfter.Before(end)) {
			end = c.NotAfter
		}
		switch {
		case c.Problem == nil:
		case c.NotAfter.IsZero():
			warnings = append(warnings, c.Path+" cannot be read")
		default:
			warnings = append(warnings, c.Path+" ends on "+c.NotAfter.UTC().Format(time.DateOnly))
		}
	}
	return end, strings.Join(warnings, ", ")
}
