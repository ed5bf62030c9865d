package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

type gitOpsFlags struct {
	site      siteFlags
	options   pipeline.GitOpsOptions
	policy    pipeline.RolloutPolicy
	secrets   string
	noRollout bool
}

func newGitOps() *cobra.Command {
	var (
		f      gitOpsFlags
		common clientFlags
	)
	cmd := &cobra.Command{
		Use:   "gitops BUNDLE --for flux|flux-helm|argocd",
		Short: "Print the objects that make Flux or Argo CD sync a release by digest",
		Long: `Gitops prints one file to commit. Once the controller has pulled the release, the
file makes it apply the components in order, run their Helm hooks, and then
start the nodes' rollout. The command does not reach the cluster.`,
		Example: `  # Flux, which will verify the signature too
  waybill gitops oci://registry.example.com/k8s/platform-bundle:1.4.0 --for flux --key cosign.pub \
    --fact cluster_id=prod-1 > clusters/prod/platform.yaml

  # Argo CD behind an air gap, from the archive that will be mirrored there
  waybill gitops platform.tar --for argocd --registry oci://registry.site.example/k8s \
    --image-prefix registry.site.example/k8s

  # The chart as HelmReleases, with a tenth of the workers down at a time
  waybill gitops dist/platform-1.4.0 --for flux-helm --pull-secret registry --max-unavailable 10%`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.options.For), "for", "", "the `controller`: flux, flux-helm or argocd")
	flags.StringVar(&f.options.MirroredTo, "registry", "",
		"the `oci://HOST/PREFIX` that the cluster syncs from, as given to mirror --to (default: where BUNDLE is)")
	flags.StringVar(&f.options.Namespace, "namespace", "", "the controller's `namespace` (default: flux-system or argocd)")
	flags.StringVar(&f.options.Project, "project", "", "the Argo CD project of this `name` (default: default)")
	flags.StringVar(&f.options.PullSecret, "pull-secret", "", "the `name` of the Secret with which the controller pulls the release")
	flags.StringVar(&f.options.CASecret, "ca-secret", "", "the `name` of the Secret whose ca.crt Flux trusts for the registry")
	flags.StringVar(&f.secrets, "secrets", "",
		"what waybill secrets printed, as a `file` or - for standard input; only its public certificates are written")
	flags.BoolVar(&f.options.NoFacts, "no-facts", false, "leave out the facts, which the cluster gets in another way")
	flags.BoolVar(&f.options.NoHooks, "no-hooks", false,
		"run no Helm hook for this digest, as when the controller takes over a running release")
	flags.BoolVar(&f.options.FirstSync, "first-sync", false, "tell Argo CD that this is an install, so that it runs no upgrade hook")
	flags.BoolVar(&f.noRollout, "no-rollout", false, "leave out the rollout's desired state, so that nodes stay as they are")
	cli.Offer(cmd, "for", string(cluster.Flux), string(cluster.FluxHelm), string(cluster.ArgoCD))
	addPolicyFlags(cmd, &f.policy)
	f.site.addTo(cmd)
	common.addTrustFlags(cmd)
	common.addRegistryFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("no-facts", "fact")
	for _, name := range []string{"groups", "max-unavailable", "drain-timeout", "paused", "allow-downgrade", "alongside"} {
		cmd.MarkFlagsMutuallyExclusive("no-rollout", name)
	}
	return common.run(cmd, func(client pipeline.Client, args []string) error {
		options, err := f.parse(cmd)
		if err != nil {
			return err
		}
		text, err := client.GitOps(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	})
}

func (f *gitOpsFlags) parse(cmd *cobra.Command) (options pipeline.GitOpsOptions, err error) {
	options = f.options
	if !slices.Contains([]cluster.Controller{cluster.Flux, cluster.FluxHelm, cluster.ArgoCD}, options.For) {
		return options, problem.BadInputf("pass --for flux, --for flux-helm or --for argocd")
	}
	if !f.noRollout {
		options.Policy = &f.policy
	}
	options.Site, err = f.site.parse()
	if err != nil {
		return options, err
	}
	options.Secrets, err = readSecrets(cmd, f.secrets)
	return options, cmp.Or(err, checkPolicyFlags(f.policy))
}
