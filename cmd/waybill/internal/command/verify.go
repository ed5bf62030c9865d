package command

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
)

// A verified is one release that `waybill verify` found whole.
type verified struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
	*registry.VerifyReport
	// Signature is absent if none was asked for.
	Signature *checkedSignature `json:"signature,omitempty"`
	// LeftBehind is what the release names and does not carry.
	LeftBehind []bundle.Omission `json:"leftBehind,omitempty"`
}

func newVerify() *cobra.Command {
	var (
		connection connectionFlags
		output     cli.Output
		keys       keyFlags
		deep       bool
	)
	cmd := &cobra.Command{
		Use:   "verify BUNDLE",
		Short: "Check who signed a release, and that it is whole and unchanged",
		Long: `With --key or a keyless identity, first check the bundle's signature, with no log or authority.
Then read the bundle, the chart and their signatures, and compare every byte with its digest.
With --deep, do the same for every image. A folder or an archive may hold many releases.

It exits with 3, and says why, if the signature fails or anything is missing or damaged.`,
		Example: `  # Check an archive after its journey
  waybill verify --deep platform-1.4.0.tar --key cosign.pub

  # Check a keyless signature that cosign made in CI
  waybill verify platform-1.4.0.tar --trusted-root trusted_root.json \
    --certificate-identity release@example.com --certificate-oidc-issuer https://login.example.com

  # Check a mirror after garbage collection
  waybill verify --deep oci://registry.site.example/k8s/platform-bundle:1.4.0`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := connection.client()
			if err != nil {
				return err
			}
			checks, err := keys.checks(cmd)
			if err != nil {
				return err
			}
			releases, err := client.OpenAll(cmd.Context(), args[0], checks...)
			if err != nil {
				return withRepair(err, args[0])
			}
			defer closeReleases(releases)
			var result struct {
				Releases []verified `json:"releases"`
			}
			for _, r := range releases {
				progress := newProgressView(cmd.ErrOrStderr())
				connection.progress = progress.update
				report, err := r.Verify(cmd.Context(), deep)
				progress.stop()
				if err != nil {
					return withRepair(err, args[0])
				}
				if deep && report.Images < len(r.Images) {
					fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s holds none of the images of %s %s; `waybill mirror` adds them\n", args[0], r.Name, r.Version)
				}
				signed, err := keys.describe(cmd, r)
				if err != nil {
					return err
				}
				result.Releases = append(result.Releases, verified{r.Name, r.Version, r.Digest.String(), report, signed, r.LeftBehind})
			}
			return output.Print(cmd.OutOrStdout(), result, func(w io.Writer) {
				for _, v := range result.Releases {
					v.print(w, deep)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&deep, "deep", false, "read every byte of every image, too")
	keys.addTo(cmd)
	connection.addTo(cmd)
	output.AddTo(cmd)
	return cmd
}

// withRepair adds, to an error about damage, how to mend that kind of place.
func withRepair(err error, place string) error {
	if !errors.Is(err, problem.ErrRefused) || errors.Is(err, signature.ErrUntrusted) {
		return err
	}
	if repository := repositoryOf(place); repository != "" {
		return fmt.Errorf("%w\n    fix: run `waybill mirror SOURCE --to %s --repair`, where SOURCE is a whole copy of the release",
			err, repository[:strings.LastIndex(repository, "/")])
	}
	return fmt.Errorf("%w\n    fix: replace what is damaged from a whole copy, or repeat the `waybill mirror` or `waybill build` that wrote it", err)
}

func (v verified) print(w io.Writer, deep bool) {
	fmt.Fprintf(w, "%s %s %s\n", v.Name, v.Version, v.Digest)
	read := "bundle and chart"
	if deep {
		read = "bundle, chart and " + counted(v.Images, "image")
	}
	fmt.Fprintf(w, "  content: matches its digests (%s; %s in %s)\n", read, bytesText(v.Bytes), counted(v.Blobs, "blob"))
	if !deep {
		fmt.Fprintln(w, "  images: not checked; pass --deep")
	}
	if v.AssumedBlobs > 0 {
		fmt.Fprintf(w, "  left out: %s of %s\n", counted(v.AssumedBlobs, "blob"), strings.Join(v.Bases, ", "))
	}
	for _, omission := range v.LeftBehind {
		fmt.Fprintf(w, "  left behind: %s\n", omissionText(omission))
	}
	v.Signature.print(w)
}

// repositoryOf returns a place in a registry without its tag or digest, and "" for any other place.
func repositoryOf(place string) string {
	address, ok := strings.CutPrefix(place, "oci://")
	if !ok {
		return ""
	}
	host, path, _ := strings.Cut(address, "/")
	if i := strings.IndexAny(path, ":@"); i >= 0 {
		path = path[:i]
	}
	return "oci://" + host + "/" + strings.TrimRight(path, "/")
}
