package authfile

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzRead checks that a file gives either logins or a problem with a fix.
func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"auths": {"https://index.docker.io/v1/": {"auth": "dTpw"}, "a.io/team": {"username": "u", "password": "p"}}}`))
	f.Add([]byte(`{"auths": {"a.io": {"identitytoken": "t"}}, "credsStore": "desktop"}`))
	path := filepath.Join(f.TempDir(), "config.json")
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		logins, problems := Read(path)
		if problems.Failed() == (len(logins) > 0) || (problems.Failed() && problems[0].Fix == "") {
			t.Errorf("got %d logins and %v", len(logins), problems)
		}
		logins.Encode()
	})
}
