package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newExtract() *cobra.Command {
	cmd := newCommand(&cobra.Command{
		Use:   "extract BUNDLE DIR",
		Short: "Write a bundle's files into a folder, to read or to commit",
		Long: `Extract writes bundle.json, sbom.cdx.json, manifests/ and node/ into DIR, and also
generated/ if a chart generates Secrets. It replaces what an earlier extract wrote, and
changes nothing else in DIR.`,
		Example: `  # Read what a cluster will get
  waybill extract dist/platform-1.4.0 out && kubectl kustomize out/manifests

  # Keep the rendered release in git
  waybill extract oci://registry.example.com/k8s/platform-bundle:1.4.0 clusters/prod --key cosign.pub`,
		Args: cobra.ExactArgs(2),
	}, trustFlags, registryFlags)
	return cmd.run(func(args []string) error {
		release, err := cmd.client.Extract(cmd.Context(), args[0], args[1])
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s %s into %s\n", release.Name, release.Version, args[1])
		return nil
	})
}
