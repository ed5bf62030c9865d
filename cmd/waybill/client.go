package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signing"
)

// clientFlags are the flags that configure a pipeline.Client. Each command adds the groups that it needs.
type clientFlags struct {
	registry registry.Options
	trust    pipeline.Trust
	identity signing.Identity
}

// addRegistryFlags adds the flags of a command that may reach a registry.
func (f *clientFlags) addRegistryFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.registry.PlainHTTP, "plain-http", false, "allow plain HTTP to a registry that has no TLS (always allowed on loopback)")
	flags.StringVar(&f.registry.CAFile, "ca-file", "", "also trust the certificate authorities in this PEM `file`")
	flags.IntVar(&f.registry.Jobs, "jobs", registry.DefaultJobs, "the largest number of requests in flight to one host")
}

// addUpstreamFlags adds the flags of a command that reads upstream images.
func (f *clientFlags) addUpstreamFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.registry.ImagesFrom, "images-from", "", "read upstream images only from the copies under `oci://HOST/PREFIX`")
	flags.StringVar((*string)(&f.registry.ImagesFromLayout), "images-from-layout", string(bundle.PathLayout),
		"`layout` under --images-from: path (PREFIX/quay.io/calico/node) or flat (PREFIX/node)")
	cli.Offer(cmd, "images-from-layout", "path", "flat")
}

// addTrustFlags adds the flags of a command that can check who signed a release.
func (f *clientFlags) addTrustFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.trust.Keys, "key", nil,
		"require a signature by the public key in this `file` or env://VARIABLE (may repeat; any one key is enough)")
	flags.StringVar(&f.identity.Subject, "certificate-identity", "", "accept a keyless signature by this `identity`")
	flags.StringVar(&f.identity.SubjectPattern, "certificate-identity-regexp", "",
		"accept a keyless signature by an identity that matches this `pattern` from start to end")
	flags.StringVar(&f.identity.Issuer, "certificate-oidc-issuer", "", "the `URL` of the keyless identity's issuer")
	flags.StringVar(&f.trust.TrustedRoot, "trusted-root", "", "the Sigstore trusted_root.json `file` for keyless signatures")
	cmd.MarkFlagsMutuallyExclusive("certificate-identity", "certificate-identity-regexp")
}

// run gives cmd a body, which receives the client that the flags describe.
func (f *clientFlags) run(cmd *cobra.Command, body func(client pipeline.Client, args []string) error) *cobra.Command {
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if cmd.Flags().Changed("jobs") && f.registry.Jobs < 1 {
			return problem.BadInputf("--jobs must be at least 1, not %d", f.registry.Jobs)
		}
		client := pipeline.Client{Registry: f.registry, Trust: f.trust, Observe: newObserver(cmd)}
		// A flag that is empty because a shell variable was unset must not turn the check off.
		keyless := []string{"certificate-identity", "certificate-identity-regexp", "certificate-oidc-issuer", "trusted-root"}
		if slices.ContainsFunc(keyless, cmd.Flags().Changed) {
			client.Trust.Identity = &f.identity
		}
		return body(client, args)
	}
	return cmd
}

// newObserver returns an observer that prints events on standard error. It leaves progress to the commands that draw it.
func newObserver(cmd *cobra.Command) event.Observer {
	printLine := cli.Observer(cmd)
	return func(e event.Event) {
		switch e := e.(type) {
		case registry.Progress:
		case pipeline.Rendered:
			printProblems(cmd, e.Problems)
		default:
			printLine(e)
		}
	}
}

// intercept makes the client pass the events of one type to handle, and not to its observer.
func intercept[E event.Event](client *pipeline.Client, handle func(E)) {
	others := client.Observe
	client.Observe = func(e event.Event) {
		if wanted, ok := e.(E); ok {
			handle(wanted)
		} else {
			others(e)
		}
	}
}

// addClusterFlags adds the flags that name a cluster, which are the same as kubectl's.
func addClusterFlags(cmd *cobra.Command, cluster *pipeline.Cluster) {
	cmd.Flags().StringVar(&cluster.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: the one that kubectl uses)")
	cmd.Flags().StringVar(&cluster.Context, "context", "", "the `name` of the kubeconfig context to use")
}
