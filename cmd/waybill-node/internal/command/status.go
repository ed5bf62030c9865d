package command

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
)

func newStatus() *cobra.Command {
	var host hostFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the releases on a host, and what rollback would go back to",
		Example: `  waybill-node status

  # The digest that the host is on
  waybill-node status -o json | jq -r '.releases[0].digest'`,
		Args: cobra.NoArgs,
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, _ string) error {
			releases, err := a.Status()
			if err != nil {
				return err
			}
			return host.output.Print(cmd.OutOrStdout(), map[string][]node.Status{"releases": releases}, func(w io.Writer) {
				if len(releases) == 0 {
					fmt.Fprintln(w, "No release is applied.")
				}
				for _, release := range releases {
					writeStatus(w, release)
				}
			})
		}),
	}
	host.addTo(cmd)
	return cmd
}

func writeStatus(w io.Writer, s node.Status) {
	fmt.Fprintln(w, strings.TrimSpace(s.Name+" "+s.Version))
	if s.Unfinished != "" {
		fmt.Fprintf(w, "  unfinished\t%s; if none is running, `waybill-node check --repair` finishes it\n", s.Unfinished)
	}
	if len(s.PendingRestarts) > 0 {
		fmt.Fprintf(w, "  to restart\t%s\n", strings.Join(s.PendingRestarts, ", "))
	}
	if s.Number == 0 {
		return
	}
	signature := "not checked"
	if s.Verified {
		signature = "checked"
	}
	fmt.Fprintf(w, "  digest\t%s\n  source\t%s\n  signature\t%s\n  group\t%s\n", s.Digest, s.Source, signature, s.Group)
	fmt.Fprintf(w, "  generation\t%d, applied %s\n", s.Number, s.AppliedAt.Format(time.RFC3339))
	for _, name := range slices.Sorted(maps.Keys(s.Facts)) {
		fmt.Fprintf(w, "  fact\t%s=%s\n", name, s.Facts[name])
	}
	for _, name := range slices.Sorted(maps.Keys(s.Originals)) {
		fmt.Fprintf(w, "  adopted\t%s\n", name)
	}
	for _, earlier := range s.Earlier {
		fmt.Fprintf(w, "  earlier\t%s, generation %d, %s\n", earlier.Version, earlier.Number, earlier.Digest)
	}
}
