package authfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// writeLogins writes a file with a login for each KEY=USER.
func writeLogins(t *testing.T, file string, entries ...string) string {
	t.Helper()
	for i, entry := range entries {
		key, user, _ := strings.Cut(entry, "=")
		entries[i] = fmt.Sprintf(`%q: {"auth": %q}`, key, base64.StdEncoding.EncodeToString([]byte(user+":secret")))
	}
	return writeFile(t, file, `{"auths": {`+strings.Join(entries, ", ")+`}}`)
}

func writeFile(t *testing.T, file, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o700)); err != nil {
		t.Fatal(err)
	}
	return file
}

func loginFor(t *testing.T, keychain authn.Keychain, repository string) *authn.AuthConfig {
	t.Helper()
	target, err := name.NewRepository(repository)
	if err != nil {
		t.Fatal(err)
	}
	authenticator, err := keychain.Resolve(target)
	if err != nil {
		t.Fatal(err)
	}
	login, _ := authenticator.Authorization()
	return login
}

func wantUsers(t *testing.T, keychain authn.Keychain, users map[string]string) {
	t.Helper()
	for repository, want := range users {
		if got := loginFor(t, keychain, repository).Username; got != want {
			t.Errorf("%s is read as %q, want %q", repository, got, want)
		}
	}
}

func newHome(t *testing.T) string {
	home := t.TempDir()
	for _, variable := range []string{"DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_CONFIG_HOME", "DOCKER_AUTH_CONFIG"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("XDG_RUNTIME_DIR", filepath.Join(home, "run"))
	return home
}

func TestTheLongestNamespaceWins(t *testing.T) {
	home := newHome(t)
	file := writeLogins(t, filepath.Join(home, "run/containers/auth.json"),
		"a.example/red=red", "a.example/red/dark=dark", "a.example/blue=blue", "https://b.example/v1/=host", "b.example/red=red",
		"docker.io/red=hub")
	given, problems := Read(file)
	if problems != nil {
		t.Fatal(problems)
	}
	for _, keychain := range []authn.Keychain{given, UserKeychain()} {
		wantUsers(t, keychain, map[string]string{
			"a.example/red/app": "red", "a.example/red": "red", "a.example/red/dark/app": "dark", "a.example/blue/app": "blue",
			"a.example/reddish/app": "", "b.example/blue/app": "host", "b.example/red/app": "red", "red/app": "hub",
			"c.example/red/app": "",
		})
	}
}

func TestEveryFileOfTheUserCounts(t *testing.T) {
	home := newHome(t)
	t.Setenv("REGISTRY_AUTH_FILE", writeLogins(t, filepath.Join(home, "named.json"), "a.example=named"))
	writeLogins(t, filepath.Join(home, ".docker/config.json"), "a.example=docker", "b.example=docker", "e.example/path=docker")
	writeLogins(t, filepath.Join(home, "run/containers/auth.json"), "b.example=podman", "b.example/red=red", "c.example=podman",
		"f.example/red=red")
	writeLogins(t, filepath.Join(home, ".config/containers/auth.json"), "c.example=kept", "d.example=kept")
	wantUsers(t, UserKeychain(), map[string]string{
		"a.example/app": "named", "b.example/app": "docker", "b.example/red/app": "red", "c.example/app": "podman", "d.example/app": "kept",
		"e.example/app": "docker", "f.example/app": "",
	})
	writeFile(t, filepath.Join(home, ".docker/config.json"), "")
	wantUsers(t, UserKeychain(), map[string]string{"b.example/app": "podman"})
}

func TestACredentialHelperIsAskedOnceForAHost(t *testing.T) {
	home := newHome(t)
	t.Setenv("PATH", home+string(os.PathListSeparator)+os.Getenv("PATH"))
	writeFile(t, filepath.Join(home, "docker-credential-test"),
		"#!/bin/sh\necho >>\"$HOME/calls\"\necho '{\"Username\": \"helped\", \"Secret\": \"x\"}'\n")
	writeFile(t, filepath.Join(home, ".docker/config.json"), `{"credsStore": "test"}`)
	wantUsers(t, UserKeychain(), map[string]string{"a.example/one": "helped", "a.example/two": "helped"})
	if calls, _ := os.ReadFile(filepath.Join(home, "calls")); len(calls) != 1 {
		t.Errorf("the helper ran %d times", len(calls))
	}
}

func TestAnIdentityTokenIsCarried(t *testing.T) {
	file := filepath.Join(t.TempDir(), "auth.json")
	auth := base64.StdEncoding.EncodeToString([]byte(tokenUser + ":"))
	logins, problems := Read(writeFile(t, file, `{"auths": {"a.example": {"auth": "`+auth+`", "identitytoken": "refresh"}}}`))
	again, more := Read(writeFile(t, file, string(logins.Encode())))
	if login := loginFor(t, again, "a.example/app"); login.IdentityToken != "refresh" || login.Password != "refresh" {
		t.Errorf("got %+v, with the problems %v and %v", login, problems, more)
	}
}
