package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
)

func newExtract() *cobra.Command {
	var (
		connection connectionFlags
		keys       keyFlags
	)
	cmd := &cobra.Command{
		Use:   "extract BUNDLE DIR",
		Short: "Write a bundle's files into a folder, to read or to commit",
		Long: `Extract writes bundle.json, sbom.cdx.json, manifests/ and node/ into DIR, and
generated/ if a chart generates Secrets. It replaces those of an earlier extract,
and leaves all else in DIR alone.`,
		Example: `  # Read what a cluster will get
  waybill extract dist/platform-1.4.0 out && kubectl kustomize out/manifests

  # Keep the rendered release in git
  waybill extract oci://registry.example.com/k8s/platform-bundle:1.4.0 clusters/prod --key cosign.pub`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			release, err := keys.open(cmd, &connection, args[0])
			if err != nil {
				return err
			}
			defer release.Close()
			if err := extract(cmd.Context(), release.Bundle, args[1]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s %s into %s\n", release.Name, release.Version, args[1])
			return nil
		},
	}
	keys.addTo(cmd)
	connection.addTo(cmd)
	return cmd
}

func extract(ctx context.Context, b *bundle.Bundle, dir string) error {
	files := map[string][]byte{}
	folders := map[string]map[string][]byte{"manifests": {}, "node": {}}
	if len(b.Generated) > 0 {
		folders[generatedFolder] = map[string][]byte{}
	}
	for name, content := range b.Files() {
		// A bundle may be anyone's, so it does not get to write a .git/config.
		if top, rest, _ := strings.Cut(name, "/"); folders[top] != nil && rest != "" {
			folders[top][rest] = content
		} else if name == "bundle.json" || name == "sbom.cdx.json" {
			files[name] = content
		} else {
			return problem.BadInputf("the bundle holds %q, which is no part of format %d", name, b.Format)
		}
	}
	var stage staging.Stage
	defer stage.Discard()
	if err := stage.Lock(ctx, nil, dir); err != nil {
		return err
	}
	names := slices.Concat(slices.Sorted(maps.Keys(folders)), slices.Sorted(maps.Keys(files)))
	if err := checkEarlierExtract(dir, names, files); err != nil {
		return err
	}
	if err := claimGenerated(dir, folders); err != nil {
		return err
	}
	// The files go first, since the next run knows the folders by them.
	var errs []error
	for name, content := range files {
		errs = append(errs, stage.File(filepath.Join(dir, name), content))
	}
	for name, contents := range folders {
		errs = append(errs, stage.Dir(filepath.Join(dir, name), func(temp string) error { return writeTree(temp, contents) }))
	}
	if err := cmp.Or(errs...); err != nil {
		return fmt.Errorf("writing into %s: %w", dir, err)
	}
	return stage.Commit()
}

// checkEarlierExtract refuses to replace any of names in dir, unless an extract wrote them.
func checkEarlierExtract(dir string, names []string, files map[string][]byte) error {
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	// A run that was killed may have left one of the two files.
	wouldBeLost := func(name string) bool {
		content, err := textfile.ReadBytes(filepath.Join(dir, name))
		return exists(name) && (err != nil || files[name] == nil || !bytes.Equal(content, files[name]))
	}
	if i := slices.IndexFunc(names, wouldBeLost); i >= 0 && (!exists("bundle.json") || !exists("sbom.cdx.json")) {
		return problem.BadInputf("%s is in the way, and no extract wrote it; move it, or name another folder", filepath.Join(dir, names[i]))
	}
	return nil
}

const generatedFolder = "generated"

// claimGenerated has the folder generated/ replaced if the earlier extract wrote it. Most releases have none, so it may be the user's.
func claimGenerated(dir string, folders map[string]map[string][]byte) error {
	var earlier bundle.Metadata
	text, _ := textfile.ReadBytes(filepath.Join(dir, "bundle.json")) // there may be no earlier extract
	isOurs := json.Unmarshal(text, &earlier) == nil && len(earlier.Generated) > 0
	entries, _ := os.ReadDir(filepath.Join(dir, generatedFolder)) // nor such a folder
	switch isWanted := folders[generatedFolder] != nil; {
	case isOurs && !isWanted:
		folders[generatedFolder] = map[string][]byte{}
	case !isOurs && isWanted && len(entries) > 0:
		return problem.BadInputf("%s is in the way, and no extract wrote it; move it, or name another folder", filepath.Join(dir, generatedFolder))
	}
	return nil
}

func writeTree(dir string, files map[string][]byte) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if err := cmp.Or(root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
