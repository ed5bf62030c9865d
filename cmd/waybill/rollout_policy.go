package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

// addPolicyFlags adds the flags that say how a release goes to the nodes.
func addPolicyFlags(cmd *cobra.Command, policy *pipeline.RolloutPolicy) {
	flags := cmd.Flags()
	flags.StringVar(&policy.Groups, "groups", "",
		"the `order` of node groups after the control plane, with optional budgets: canary,worker=10% (default: the release's order)")
	flags.StringVar(&policy.MaxUnavailable, "max-unavailable", "1",
		"how many nodes of a group may be down at once: a `number`, or a percentage such as 10%")
	flags.DurationVar(&policy.DrainTimeout, "drain-timeout", 10*time.Minute, "give up draining a node after this long")
	flags.BoolVar(&policy.Paused, "paused", false, "let nodes fetch the release, but not apply it")
	flags.BoolVar(&policy.Allow.Downgrade, "allow-downgrade", false, "let nodes go back to this release from a later version")
	flags.BoolVar(&policy.Allow.Alongside, "alongside", false, "let nodes install this release beside one that has another name")
}

func checkPolicyFlags(policy pipeline.RolloutPolicy) error {
	if policy.DrainTimeout <= 0 {
		return problem.BadInputf("--drain-timeout must be more than zero, such as 10m")
	}
	return nil
}
