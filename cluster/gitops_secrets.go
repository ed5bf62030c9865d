package cluster

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/cluster/internal/gitops"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// checkSecrets says which Secrets must exist before a controller syncs the release, and how to make them.
func (o GitOpsOptions) checkSecrets(sync *gitops.Sync) problem.List {
	var (
		problems                      problem.List
		generated, required, unfilled []string
	)
	for _, g := range sync.Bundle.Generated {
		for _, s := range g.Secrets {
			generated = append(generated, s.String())
		}
		for _, c := range g.Certificates {
			// The chart reads a certificate from the cluster, but Helm does not render a CRD.
			if (o.For == FluxHelm && c.Kind == "CustomResourceDefinition") || (o.For != FluxHelm && o.Secrets == nil) {
				unfilled = append(unfilled, c.String())
			}
		}
	}
	for _, s := range slices.Concat(sync.Bundle.Secrets, plan.UndeclaredSecrets(sync.Bundle, sync.Steps)) {
		required = append(required, s.Namespace+"/"+s.Name)
	}
	slices.Sort(required)
	if required != nil {
		problems.Add(problem.Notef("", "the cluster must also have these Secrets: %s", strings.Join(slices.Compact(required), ", ")).
			WithHint(problem.Hint{To: "see their keys", Use: "Inspect", Value: "BUNDLE"}))
	}
	if generated != nil {
		problems.Add(problem.Notef("", "these Secrets are made at the site, and must exist before the first sync: %s",
			strings.Join(generated, ", ")).
			WithFix("create them with kubectl, or commit them encrypted with SOPS; an upgrade keeps the ones that exist").
			WithHint(problem.Hint{To: "make them", Use: "Secrets", Value: "BUNDLE"}))
	}
	switch {
	case unfilled != nil && o.For == FluxHelm:
		problems.Add(problem.Errorf("", "Helm cannot fill a generated certificate into a CRD: %s", strings.Join(unfilled, ", ")).
			WithHint(problem.Hint{To: "have Flux fill it in", Use: "For", Value: string(Flux)}))
	case unfilled != nil:
		problems.Add(problem.Warnf("", "this file is not ready to commit, as it lacks the site's certificate for %s",
			strings.Join(unfilled, ", ")).
			WithFix("make the Secrets first").
			WithHint(problem.Hint{To: "write their public certificates into the file", Use: "GitOpsOptions.Secrets", Value: "FILE"}))
	}
	return problems
}
