package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout"
)

type rolloutStartFlags struct {
	connection connectionFlags
	keys       keyFlags
	how        desiredFlags
	registry   string
}

func newRolloutStart() *cobra.Command {
	var (
		f       rolloutStartFlags
		options rollout.StartOptions
		watch   bool
	)
	cmd := &cobra.Command{
		Use:   "start BUNDLE",
		Short: "Make a release the one that nodes should run",
		Long: `Make a release the one that nodes should run, in place of any rollout under way.

The control plane goes first, one node at a time; then each group, within its
budget. A release of another name or of a lower version than nodes run is refused.
To go back, start the earlier release with --allow-downgrade. Where Flux or Argo CD
syncs the desired state, change it in Git instead: waybill gitops prints it.`,
		Example: `  # A tenth of each group at a time, and stay to watch
  waybill rollout start oci://registry.example.com/k8s/platform-bundle:1.4.0 --max-unavailable 10% --watch

  # Canaries first, then five workers at a time
  waybill rollout start oci://registry.example.com/k8s/platform-bundle:1.4.0 --groups canary,worker=5

  # Back to the release before
  waybill rollout start oci://registry.example.com/k8s/platform-bundle:1.3.0 --allow-downgrade

  # Nodes reach the registry by another name
  waybill rollout start dist/platform-1.4.0 --registry oci://registry.site.example/k8s`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.registry, "registry", "", "the `oci://HOST/PREFIX` that nodes get the bundle from, as given to mirror --to (default: where BUNDLE is)")
	f.how.addTo(cmd)
	flags.BoolVar(&options.Force, "force", false, "write the desired state although Flux or Argo CD syncs it")
	flags.BoolVarP(&watch, "watch", "w", false, rolloutWatchUsage)
	f.keys.addTo(cmd)
	f.connection.addTo(cmd)
	return withRollout(cmd, func(client *rollout.Client, args []string) error {
		release, err := f.keys.open(cmd, &f.connection, args[0])
		if err != nil {
			return err
		}
		defer release.Close()
		desired, err := f.desired(args[0], release.Bundle)
		if err != nil {
			return err
		}
		warnOfNoWatch(cmd.ErrOrStderr(), release.Bundle)
		options.Name, options.Version = release.Name, release.Version
		if err := client.Start(cmd.Context(), desired, options); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Nodes should now run %s %s, %s\n", release.Name, release.Version, desired.Digest)
		if watch {
			return watchRollout(cmd, client, printRolloutChanges(cmd.OutOrStdout()))
		}
		status, err := client.Status(cmd.Context())
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), rolloutSummary(status))
		}
		return err
	})
}

func (f *rolloutStartFlags) desired(place string, b *bundle.Bundle) (desired rollout.Desired, err error) {
	repository := repositoryOf(place)
	if f.registry != "" {
		repository = repositoryUnder(f.registry, b)
	}
	switch {
	case repository == "":
		return desired, problem.BadInputf("nodes fetch a release from a registry; mirror it to one and name it there, or pass --registry oci://HOST/PREFIX")
	case b.Unpinned:
		return desired, problem.BadInputf("%s %s is a draft, whose images go by tag; build it without --unpinned", b.Name, b.Version)
	case !hasHostFiles(b):
		return desired, problem.BadInputf("%s %s has nothing for hosts; waybill apply puts its objects on a cluster", b.Name, b.Version)
	}
	return f.how.desired(repository, b)
}
