package system

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
)

func TestCertificatesMustBeValidNow(t *testing.T) {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	// certificate is valid for a year, from that many months after now.
	certificate := func(months int, isCA bool) string {
		template := &x509.Certificate{
			NotBefore: now.AddDate(0, months, 0), NotAfter: now.AddDate(1, months, 0), IsCA: isCA, BasicConstraintsValid: true,
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	for name, test := range map[string]struct{ content, want string }{
		"valid":                       {certificate(-1, false), ""},
		"expired":                     {certificate(-13, false), "expired on 2026-05-01"},
		"not yet valid":               {certificate(1, false), "not valid before"},
		"authorities in rotation":     {certificate(-13, true) + certificate(-1, true), ""},
		"expired, with a valid chain": {certificate(-13, false) + certificate(-1, true), "expired"},
	} {
		root := t.TempDir()
		if err := os.WriteFile(filepath.Join(root, "tls.crt"), []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		d, err := disk.Open(root)
		if err != nil {
			t.Fatal(err)
		}
		got := Unmet(d, bundle.NodeGroup{Requires: []bundle.Requirement{{Kind: "certificate", Path: "/tls.crt"}}}, now).Error()
		d.Close()
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
