//go:build e2e

package gitops

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

const (
	pollInterval = 500 * time.Millisecond
	// quietPeriod is how long a scenario watches for what must not happen.
	quietPeriod = 10 * time.Second
)

// patience bounds every wait.
func patience(t *testing.T) time.Duration {
	limit, err := time.ParseDuration(cmp.Or(os.Getenv("WAYBILL_E2E_PATIENCE"), "10m"))
	check(t, err)
	return limit
}

// await waits until pending returns nil. Its last error says what was still missing.
func await(t *testing.T, what string, pending func() error) {
	t.Helper()
	check(t, awaitWithin(patience(t), what, pending))
}

func awaitWithin(limit time.Duration, what string, pending func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(pollInterval) {
		err := pending()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s until %s:\n%w", limit, what, err)
		}
	}
}

// throughout fails the test if violation returns an error at any time in a period.
func throughout(t *testing.T, period time.Duration, what string, violation func() error) {
	t.Helper()
	for deadline := time.Now().Add(period); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if err := violation(); err != nil {
			t.Errorf("it does not hold that %s:\n%v", what, err)
			return
		}
	}
}

// addLoad keeps WAYBILL_E2E_LOAD processes busy until the test ends.
func addLoad(t *testing.T) {
	processes, err := strconv.Atoi(cmp.Or(os.Getenv("WAYBILL_E2E_LOAD"), "0"))
	check(t, err)
	for range processes {
		// A process of its own competes with the controllers, where a goroutine would mostly starve the test.
		tool.Serve(t, tool.Command(t, tool.Path(t, tool.System, "sh"), "-c", "while :; do :; done"), func() bool { return true })
	}
}
