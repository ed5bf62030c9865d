package agent

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

// KeyFolder holds the public keys that a host trusts, in files that end in .pub.
// Renaming a file, for example to cosign.pub.old, takes its key out of use.
const KeyFolder = "/etc/waybill/keys"

// trustedKeys returns the keys in options, followed by those in KeyFolder under root.
func trustedKeys(root string, options ApplyOptions) ([]signature.Verifier, error) {
	folder, err := underRoot(root, KeyFolder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.BadInputf("reading the trusted keys: %w", err)
	}
	files := slices.Clone(options.KeyFiles)
	for _, entry := range entries {
		// Hidden files are skipped, because macOS leaves ._cosign.pub beside a file that it copies.
		if name := entry.Name(); strings.EqualFold(path.Ext(name), ".pub") && !strings.HasPrefix(name, ".") {
			file, err := underRoot(root, path.Join(KeyFolder, name))
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	if len(files)+len(options.Keys) == 0 && len(entries) > 0 {
		return nil, problem.WithHints(
			problem.BadInputf("no key is trusted, since no file in %s ends in .pub; rename %s", folder, entries[0].Name()),
			problem.Hint{To: "trust a key from elsewhere", Use: "KeyFiles", Value: "FILE"})
	}
	keys, err := signature.LoadKeys(files...)
	return slices.Concat(options.Keys, keys), err
}
