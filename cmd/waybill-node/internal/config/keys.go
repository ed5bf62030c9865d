package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

// KeyFolder holds the public keys that a host trusts, in files that end in .pub.
const KeyFolder = "/etc/waybill/keys"

// LoadKeys returns the given keys, and those in KeyFolder under root.
// Another ending takes a key out of use, as in cosign.pub.old.
func LoadKeys(root string, given []string) ([]signature.Verifier, error) {
	root, err := filepath.Abs(cmp.Or(root, "/"))
	if err != nil {
		return nil, err
	}
	folder, err := securejoin.SecureJoin(root, KeyFolder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.BadInputf("reading the trusted keys: %w", err)
	}
	files := slices.Clone(given)
	for _, entry := range entries {
		// macOS leaves ._cosign.pub beside a file that it copies.
		if name := entry.Name(); strings.EqualFold(path.Ext(name), ".pub") && !strings.HasPrefix(name, ".") {
			file, err := securejoin.SecureJoin(root, path.Join(KeyFolder, name))
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	if len(files) == 0 && len(entries) > 0 {
		return nil, problem.BadInputf("no key is trusted, since no file in %s ends in .pub; rename %s, or pass --key", folder, entries[0].Name())
	}
	return signature.LoadKeys(files...)
}
