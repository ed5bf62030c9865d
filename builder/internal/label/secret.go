package label

import (
	"regexp"
	"strings"
)

// Hidden replaces a secret in reports.
const Hidden = "***"

var (
	// A password runs to the last @ of its word, since people leave @ and / in it unescaped.
	passwordPattern = regexp.MustCompile(`((?:^|://|[\s='"])[^\s:/@=,'"]*):(?:[^\s/]|/[^\s/])\S*@`)
	// In a URL that stands alone, it may hold spaces too.
	wholeURLPattern = regexp.MustCompile(`(?s)^(\w+://[^\s:/@=,]*):(?:\D|\d+[^\d/\s,]).*@`)
	// The user may be an email address. Then a slash or a comma means that this is something else, such as git@host:a/b@v1.
	emailUserPattern = regexp.MustCompile(`((?:^|://|[\s='"])[^\s:/=,'"]*@[^\s:/=,'"]*):[^\s/,]*@`)
	digestedPattern  = regexp.MustCompile(`@sha256:[0-9a-f]{64}`)
	secretPattern    = regexp.MustCompile(
		`(?:passw(?:or)?d|passphrase|secret|token|credentials?|(?:^|_)(?:pass|pwd?|psk|key)|apikey|accesskey|privatekey|trust_id)` +
			`(?:_?\d+|_value|_b64|_base64|_hash)?$` +
			`|(?:^|_)passw(?:or)?d_(?:admin|user|root)`)
	// assignmentPattern finds --name=value, --name value and name=value.
	assignmentPattern = regexp.MustCompile(`(--[\w.-]+ +|[\w.-]+=)("[^"]*"|'[^']*'|[^\s=-]|-[^-])?`)
)

// CutPasswords returns text without the password of any URL in it, and whether there was one.
func CutPasswords(text string) (string, bool) {
	cut := replacePasswords(text, "$1@")
	return cut, cut != text
}

func replacePasswords(text, with string) string {
	// The tag in name:tag@sha256:… is no password.
	if !strings.Contains(digestedPattern.ReplaceAllString(text, ""), "@") {
		return text
	}
	if wholeURLPattern.MatchString(text) {
		return wholeURLPattern.ReplaceAllString(text, with)
	}
	return emailUserPattern.ReplaceAllString(passwordPattern.ReplaceAllString(text, with), with)
}

// LooksSecret reports whether a label's or a flag's name is that of a password, a token or a key.
func LooksSecret(name string) bool {
	return secretPattern.MatchString(strings.ReplaceAll(Key(name), ".", "_"))
}

// Redact returns text with the password of any URL hidden, and cut at a private key or at a value whose name looks secret.
func Redact(text string) string {
	if strings.Contains(text, "PRIVATE KEY") {
		return Hidden
	}
	text = replacePasswords(text, "$1:"+Hidden+"@")
	if _, at := findSecretValue(text); at >= 0 {
		return text[:at] + Hidden
	}
	return text
}

// findSecretValue returns the first name that looks secret and has a value, with that value's offset or -1.
func findSecretValue(text string) (name string, at int) {
	for start := 0; ; {
		m := assignmentPattern.FindStringSubmatchIndex(text[start:])
		if m == nil {
			return "", -1
		}
		name, start = strings.TrimRight(text[start+m[2]:start+m[3]], "= "), start+m[3]
		if m[4] >= 0 && LooksSecret(name) && !isHarmless(name, strings.TrimLeft(text[start:], `"'`)) {
			return name, start
		}
	}
}

// Such flags as --tls-sni-cert-key and --use-service-account-credentials take a path or a boolean.
var harmlessPattern = regexp.MustCompile(
	`^(?:(?i:true|false|yes|no|simple|jwt)(?:$|[\s,;'"])|/[\w.-]+/|[\w./-]+\.(?:crt|key|pem)\b)`)

func isHarmless(name, value string) bool {
	// A node label or a taint may well be called key.
	if !strings.HasPrefix(name, "-") && strings.HasSuffix(Key(name), "key") {
		return true
	}
	return !strings.Contains(Key(name), "passw") && harmlessPattern.MatchString(value)
}

// Shown returns what a report may print of a label's value. spec is nil for an unknown label.
func Shown(name, value string, spec *Spec) string {
	switch {
	case value == "" || len(value) > MaxValueLength:
		return ""
	case spec == nil && LooksSecret(name), spec != nil && (spec.Type == Secret || spec.Type == Certificate):
		return Hidden
	}
	return Redact(value)
}
