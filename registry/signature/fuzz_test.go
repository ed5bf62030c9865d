package signature

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/waybill-dev/waybill/problem"
)

// FuzzLoadKeys checks that a key file gives either keys or an error of the kind ErrBadInput.
func FuzzLoadKeys(f *testing.F) {
	der, err := x509.MarshalPKIXPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	if err != nil {
		f.Fatal(err)
	}
	f.Add(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), false)
	f.Add(der, true)
	path := filepath.Join(f.TempDir(), "cosign.pub")
	f.Fuzz(func(t *testing.T, content []byte, isDER bool) {
		if isDER {
			content = pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: content})
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if keys, err := LoadKeys(path); errors.Is(err, problem.ErrBadInput) == (len(keys) > 0) {
			t.Errorf("got %d keys and %v", len(keys), err)
		}
	})
}
