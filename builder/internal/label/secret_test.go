package label

import "testing"

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"http://me:p@ss/word@proxy:3128":    "http://me:***@proxy:3128",
		"me:pass@proxy:3128":                "me:***@proxy:3128",
		"http://me:two words@proxy":         "http://me:***@proxy",
		"--a=https://me:1234@host --b":      "--a=https://me:***@host --b",
		"--proxy=me:pass@host":              "--proxy=me:***@host",
		"--v=2 --db-password pass --a":      "--v=2 --db-password ***",
		"user=me,api_token='a b'":           "user=me,api_token=***",
		"-----BEGIN EC PRIVATE KEY-----\nA": "***",
	} {
		if got := Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestOrdinaryFlagsAreNoSecrets(t *testing.T) {
	for _, text := range []string{
		"--register-with-taints=key=value:NoSchedule",
		"--use-service-account-credentials --v=2",
		"--use-service-account-credentials=true",
		"--tls-sni-cert-key=api.crt,api.key",
		"--token-auth-file=/etc/kubernetes/tokens.csv",
		"--auth-token=simple",
		"--oidc-username-prefix=corp: --oidc-required-claim=mail=me@example.org",
		"--image=registry:5000/pause@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
	} {
		if got, err := (&Spec{Type: Flags}).Canonical(text); err != nil || got != text || Redact(text) != text {
			t.Errorf("%q gives %q, %v, and is shown as %q", text, got, err, Redact(text))
		}
	}
}

func TestAPasswordAfterAnEmailAddressIsCut(t *testing.T) {
	for text, want := range map[string]string{
		"http://me@example.com:hunter2@proxy:3128": "http://me@example.com@proxy:3128",
		"me@example.com:hunter2@proxy:3128":        "me@example.com@proxy:3128",
		"http://me@proxy:3128":                     "http://me@proxy:3128",
		"git@example.com:team/app@v1":              "git@example.com:team/app@v1",
	} {
		if got, _ := CutPasswords(text); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
