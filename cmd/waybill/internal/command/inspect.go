package command

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
)

type inspection struct {
	Digest string `json:"digest"`
	bundle.Metadata
}

func newInspect() *cobra.Command {
	var (
		connection connectionFlags
		output     cli.Output
	)
	cmd := &cobra.Command{
		Use:   "inspect BUNDLE",
		Short: "Show what a release holds, and the Secrets and facts that it expects",
		Example: `  # A release that was just built
  waybill inspect dist/platform-1.4.0

  # The digest behind a tag, to pin it
  waybill inspect oci://registry.example.com/k8s/platform-bundle:1.4.0 -o json | jq -r .digest

  # One release of an archive that holds several
  waybill inspect releases.tar:platform:1.4.0`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := openBundle(cmd, &connection, args[0])
			if err != nil {
				return err
			}
			if b.Secrets, err = cluster.RequiredSecrets(b); err != nil {
				return err
			}
			return output.Print(cmd.OutOrStdout(), inspection{b.Digest.String(), b.Metadata}, func(w io.Writer) {
				printSummary(w, b)
				printLeftBehind(w, b.LeftBehind)
				printExpectations(w, b)
				printSection(w, "Labels", slices.Sorted(maps.Keys(b.Labels)), func(name string) string { return oneLine(name) + "\t" + oneLine(b.Labels[name]) })
			})
		},
	}
	connection.addTo(cmd)
	output.AddTo(cmd)
	return cmd
}

// openBundle reads a bundle and lets go of its place.
func openBundle(cmd *cobra.Command, connection *connectionFlags, place string) (*bundle.Bundle, error) {
	client, err := connection.client()
	if err != nil {
		return nil, err
	}
	release, err := client.Open(cmd.Context(), place)
	if err != nil {
		return nil, err
	}
	return release.Bundle, release.Close()
}

func printSummary(w io.Writer, b *bundle.Bundle) {
	fmt.Fprintf(w, "Release\t%s %s\nDigest\t%s\nChart\t%s\n", b.Name, b.Version, b.Digest, b.Chart.Digest)
	if b.Kubernetes != "" {
		fmt.Fprintf(w, "Kubernetes\t%s\n", oneLine(b.Kubernetes))
	}
	pinning := "pinned"
	if b.Unpinned {
		pinning = "by tag: this is a draft"
	}
	fmt.Fprintf(w, "Images\t%d, %s, under %s, for %s\n", len(b.Images), pinning,
		oneLine(cmp.Or(b.Naming.Prefix, "their upstream names")), oneLine(cmp.Or(strings.Join(b.Platforms, ", "), "every platform")))
	printSection(w, "Figures", b.Figures, func(f bundle.Figure) string { return oneLine(f.Value) + "\t" + oneLine(f.Description) })
	printSection(w, "Components", b.Components, func(c bundle.Component) string { return c.Name + "\t" + oneLine(c.Source+" "+c.Version) })
	printSection(w, "Node groups", b.NodeGroups, func(g bundle.NodeGroup) string {
		return fmt.Sprintf("%s\t%d files, %d services, %d images", g.Name, len(g.Files), len(g.Services), len(g.Images))
	})
}

func printExpectations(w io.Writer, b *bundle.Bundle) {
	var generated []string
	for _, g := range b.Generated {
		for _, s := range g.Secrets {
			generated = append(generated, oneLine(s.String())+"\t"+oneLine(strings.Join(s.Keys, ", ")))
		}
		for _, c := range g.Certificates {
			generated = append(generated, oneLine(g.Record.String())+"\t"+oneLine(c.String()))
		}
	}
	printSection(w, "Secrets that are made at the site, by `waybill apply` or `waybill secrets`", generated, func(line string) string { return line })
	printSection(w, "Secrets that the cluster must have", b.Secrets, func(s bundle.Secret) string {
		return oneLine(s.Namespace+"/"+s.Name) + "\t" + oneLine(strings.Join(s.Keys, ", ")) + "\t" + oneLine(s.Description)
	})
	printSection(w, "Facts in the ConfigMap "+bundle.FactsConfigMap, b.Facts, func(f bundle.ClusterFact) string {
		return oneLine(f.Namespace+"/"+f.Name) + "\t" + oneLine(f.Description)
	})
	for _, group := range b.NodeGroups {
		printSection(w, "Facts for the node group "+group.Name, group.Facts, func(f bundle.Fact) string { return oneLine(f.Name) + "\t" + oneLine(f.Description) })
		printSection(w, "Labels of the node group "+group.Name, slices.Sorted(maps.Keys(group.Labels)), func(name string) string {
			return oneLine(name) + "\t" + oneLine(group.Labels[name])
		})
	}
}

func printSection[T any](w io.Writer, title string, items []T, line func(T) string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
	}
	// Several components may expect one Secret or fact.
	printed := map[string]bool{}
	for _, item := range items {
		if text := line(item); !printed[text] {
			printed[text] = true
			fmt.Fprintf(w, "  %s\n", text)
		}
	}
}

// oneLine keeps a user's text from breaking a table or steering a terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
