package credential_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/internal/credential"
)

func TestHide(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:p@ss@db/orders":                                                 "postgres://app:***@db/orders",
		"redis://:a%2Fb@[::1]:6379":                                                     "redis://:***@[::1]:6379",
		"https://h/a?x=1&private_token=abc&y=2":                                         "https://h/a?x=1&private_token=***&y=2",
		"https://ghp_0123456789abcdefghij@h/a.git":                                      "https://***@h/a.git",
		"app:pw@tcp(db:3306)/x":                                                         "app:***@tcp(db:3306)/x",
		"run --db-password=pw --token hunter2 -v":                                       "run --db-password=*** --token *** -v",
		"db: {password: hunter2}":                                                       "db: {password: ***",
		"Server=db;Password=hunter2;Port=1":                                             "Server=db;Password=***;Port=1",
		`{"clientSecret": "a b", "token": ""}`:                                          `{"clientSecret": "***", "token": ""}`,
		"Uid=a;Pwd=hunter2":                                                             "Uid=a;Pwd=***",
		"PWD=/srv/app":                                                                  "",
		"Authorization: Bearer abc123":                                                  "Authorization: Bearer ***",
		"password:\n  name: database":                                                   "",
		"token = read_token(); password = args.password; password: null":                "",
		"TOKEN=$(cat /run/token) --password-file=x --use-token --verbose":               "",
		"bearer_token_file: /run/token, existingSecretKey: admin-login, a Bearer token": "",
		"postgres://app:$(PASSWORD)@db":                                                 "",
		"postgres://%s:%s@%s":                                                           "",
		"oci://h:5000/app@sha256:00":                                                    "",
		"https://h:8443/users/me@example.com":                                           "",
		"see https://h:8443, or mail a@example.com":                                     "",
	} {
		if want == "" {
			want = text
		}
		if got := credential.Hide(text); got != want || (credential.Find(text) == "" && !credential.HasNamed(text)) != (want == text) {
			t.Errorf("%s: got %s and %q, want %s", text, got, credential.Find(text), want)
		}
	}
}

func TestAPasswordInAURLIsHiddenInAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := "Zq" + rapid.StringMatching(`[A-Za-z0-9!@#*+=_.~-]{0,30}`).Draw(t, "password")
		around := rapid.StringMatching(`[a-z =:"'\n]{0,20}`)
		text := around.Draw(t, "before") + "amqp://me:" + password + "@broker:5672/a " + around.Draw(t, "after")
		if hidden := credential.Hide(text); strings.Contains(hidden, "Zq") || !strings.Contains(hidden, "@broker:5672/a ") {
			t.Fatalf("%q became %q", text, hidden)
		}
	})
}

func TestAPasswordAfterAnEmailAddressIsFound(t *testing.T) {
	const url = "smtp://me@example.com:hunter2@mail.example.com:587"
	if credential.Find(url) == "" || credential.Hide(url) != "smtp://me@example.com:***@mail.example.com:587" {
		t.Errorf("found %q, and hid it as %s", credential.Find(url), credential.Hide(url))
	}
	if got := credential.Find("ssh://git@example.com:team/app@v1"); got != "" {
		t.Errorf("found %s in a git address", got)
	}
}
