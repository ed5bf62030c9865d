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
		problems.Add(problem.Notef("", "the cluster must also have these Secrets, which `waybill inspect` describes: %s", strings.Join(slices.Compact(required), ", ")))
	}
	if generated != nil {
		problems.Add(problem.Notef("", "these Secrets are made at the site, and must exist before the first sync: %s", strings.Join(generated, ", ")).
			WithFix("run `waybill secrets BUNDLE | kubectl create -f -`, or commit its output encrypted with SOPS; for an upgrade, give it the site's Secrets with --from"))
	}
	switch {
	case unfilled != nil && o.For == FluxHelm:
		problems.Add(problem.Errorf("--for flux-helm", "Helm cannot fill a generated certificate into a CRD: %s", strings.Join(unfilled, ", ")).
			WithFix("pass --for flux"))
	case unfilled != nil:
		problems.Add(problem.Warnf("", "this file is not ready to commit, as it lacks the site's certificate for %s", strings.Join(unfilled, ", ")).
			WithFix("make the Secrets first, and run this command again with --secrets FILE; only the public certificate is written"))
	}
	return problems
}
