package registry_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/waybill-dev/waybill/registry"
)

// A list, and a prune's first plan, hold no lease. So another prune can remove the release 1.9.0 between any two of their requests.
func TestAReleaseThatIsPrunedWhileItIsReadIsNotDamaged(t *testing.T) {
	for name, read := range map[string]func(*history){
		"list": func(h *history) {
			for _, r := range h.listed(h.site.location()).Releases {
				if r.Error != "" || r.Missing > 0 {
					h.Errorf("got %+v", r)
				}
			}
		},
		"prune": func(h *history) {
			report, err := h.tryPrune(h.site.location(), registry.PruneOptions{Keep: 2})
			check(h, err)
			if len(report.Removed) > 0 {
				h.Errorf("it would remove %v", report.Removed)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			h.mirrorBoth()
			h.site.use()
			read(h)
			for request := range len(h.site.seen(".")) {
				t.Run(fmt.Sprint("request ", request), func(t *testing.T) {
					h := newHistory(t)
					h.mirrorBoth()
					h.site.use(h.pruneBefore(request))
					read(h)
				})
			}
		})
	}
}

// pruneBefore has another run prune the site, and collects the garbage, while the request with that number waits.
func (h *history) pruneBefore(request int) middleware {
	var requests atomic.Int64
	return when(".", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if requests.Add(1) == int64(request+1) {
			if _, err := h.tryPrune("oci://"+h.site.direct+"/site", registry.PruneOptions{Keep: 1, Delete: true}); err != nil {
				h.Errorf("the rival: %v", err)
			}
			h.depot.Collect()
		}
		next.ServeHTTP(w, r)
	})
}
