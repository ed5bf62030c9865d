package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

// Observer returns an observer that prints each event on the command's standard error.
func Observer(cmd *cobra.Command) event.Observer {
	return func(e event.Event) {
		if p, ok := e.(problem.Problem); ok {
			e = Advise(cmd, p)[0]
		}
		fmt.Fprintln(cmd.ErrOrStderr(), e)
	}
}
