package command

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
)

type gitOpsFlags struct {
	connection connectionFlags
	keys       keyFlags
	site       siteFlags
	options    cluster.GitOpsOptions
	registry   string
	secrets    string

	noRollout bool
	desired   desiredFlags
}

func newGitOps() *cobra.Command {
	var f gitOpsFlags
	cmd := &cobra.Command{
		Use:   "gitops BUNDLE --for flux|flux-helm|argocd",
		Short: "Print the objects that make Flux or Argo CD sync a release by digest",
		Long: `Gitops prints one file to commit: the controller's objects in the components'
order, the cluster's facts, and the rollout's desired state, so that the merge
moves the nodes too. It does not reach the cluster.`,
		Example: `  # Flux, which will verify the signature too
  waybill gitops oci://registry.example.com/k8s/platform-bundle:1.4.0 --for flux --key cosign.pub \
    --fact cluster_id=prod-1 > clusters/prod/platform.yaml

  # Argo CD behind an air gap, from the archive that will be mirrored there
  waybill gitops platform.tar --for argocd --registry oci://registry.site.example/k8s \
    --image-prefix registry.site.example/k8s

  # The chart as a HelmRelease, with a tenth of the workers down at a time
  waybill gitops dist/platform-1.4.0 --for flux-helm --pull-secret registry --max-unavailable 10%`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.options.For), "for", "", "the `controller`: flux, flux-helm or argocd")
	flags.StringVar(&f.registry, "registry", "", "the `oci://HOST/PREFIX` that the cluster syncs from, as given to mirror --to (default: where BUNDLE is)")
	flags.StringVar(&f.options.Namespace, "namespace", "", "the controller's `namespace` (default: flux-system or argocd)")
	flags.StringVar(&f.options.Project, "project", "", "the Argo CD project of this `name` (default: default)")
	flags.StringVar(&f.options.PullSecret, "pull-secret", "", "the `name` of the Secret with which the controller pulls the release")
	flags.StringVar(&f.options.CASecret, "ca-secret", "", "the `name` of the Secret whose ca.crt Flux trusts for the registry")
	flags.StringVar(&f.secrets, "secrets", "", "what waybill secrets printed, as a `file` or - for standard input; only its public certificates are written")
	flags.BoolVar(&f.options.NoFacts, "no-facts", false, "leave out the facts, which the cluster gets in another way")
	flags.BoolVar(&f.noRollout, "no-rollout", false, "leave out the rollout's desired state, so that nodes stay as they are")
	cli.Offer(cmd, "for", string(cluster.Flux), string(cluster.FluxHelm), string(cluster.ArgoCD))
	f.desired.addTo(cmd)
	f.site.addTo(cmd)
	f.keys.addTo(cmd)
	f.connection.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("no-facts", "fact")
	for _, name := range []string{"groups", "max-unavailable", "drain-timeout", "paused", "allow-downgrade", "alongside"} {
		cmd.MarkFlagsMutuallyExclusive("no-rollout", name)
	}
	return cmd
}

func (f *gitOpsFlags) run(cmd *cobra.Command, place string) (err error) {
	options := f.options
	if !slices.Contains([]cluster.Controller{cluster.Flux, cluster.FluxHelm, cluster.ArgoCD}, options.For) {
		return problem.BadInputf("pass --for flux, --for flux-helm or --for argocd")
	}
	if options.Site, err = f.site.parse(); err != nil {
		return err
	}
	if options.Secrets, err = readSecrets(cmd, f.secrets); err != nil {
		return err
	}
	release, err := f.keys.open(cmd, &f.connection, place)
	if err != nil {
		return err
	}
	defer release.Close()
	options.Notify = func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), message) }
	if err := f.passOnSigners(cmd.Context(), release, &options); err != nil {
		return err
	}
	if options.Repository, err = f.repository(place, release.Bundle, options.Notify); err != nil {
		return err
	}
	options.PlainHTTP = f.connection.options.PlainHTTP || (isLoopbackURL(options.Repository) && f.connection.options.CAFile == "")
	if !f.noRollout && hasHostFiles(release.Bundle) {
		desired, err := f.desired.desired(options.Repository, release.Bundle)
		if err != nil {
			return err
		}
		desired.Allow.Revert = true
		options.Rollout = &desired
	}
	text, err := cluster.GitOps(release.Bundle, options)
	if err != nil {
		return err
	}
	if options.Rollout != nil {
		warnOfNoWatch(cmd.ErrOrStderr(), release.Bundle)
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}

// repository returns where the cluster will find the bundle.
func (f *gitOpsFlags) repository(place string, b *bundle.Bundle, notify func(string)) (string, error) {
	if f.registry != "" {
		return repositoryUnder(f.registry, b), nil
	}
	if repository := repositoryOf(place); repository != "" {
		return repository, nil
	}
	// Mirroring the images to a prefix puts the bundle there too.
	prefix := cmp.Or(f.site.site.ImagePrefix, b.Naming.Prefix)
	if prefix == "" && !b.Unpinned {
		return "", problem.BadInputf("%s is not in a registry; pass --registry oci://HOST/PREFIX, the place that `waybill mirror --to` copies it to", place)
	}
	if !b.Unpinned {
		notify("note: the cluster will look for the bundle beside its images; pass --registry if it is mirrored elsewhere")
	}
	return repositoryUnder(prefix, b), nil
}

func isLoopbackURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || (err == nil && ip.IsLoopback())
}
