// Package credential finds passwords, tokens and private keys in text, and hides them.
package credential

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// Hidden replaces a credential in text that is printed.
const Hidden = "***"

var (
	// Between its lines a key may have escaped line breaks, indentation or PEM's headers.
	privateKeyPattern = regexp.MustCompile(
		`-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]|[\w-]+: [^\n]*\n)*([A-Za-z0-9+/]{32}(?:[A-Za-z0-9+/=\s]|\\[nr])*)`)
	// This is how "-----BEGIN" starts in base64.
	encodedPEMPattern = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*`)
	// A password runs to the last @ before the path, since people leave @ in it unescaped.
	urlPasswordPattern = regexp.MustCompile(`\w://[^\s:/@"'\[\]]*:([^\s/"']+|[^\s/"'\d][^\s"',;]*)@[\w\[$({<]`)
	// The user may be an email address.
	emailPasswordPattern = regexp.MustCompile(`\w://[^\s:/@"']+@[\w.-]+:([^\s/"',]+)@\w`)
	urlTokenPattern      = regexp.MustCompile(
		`(?i)\w://[^\s"']*[?&;](?:\w+[_-])?(?:token|password|secret|api_?key|signature|sig)=([^\s&;"'#\\]+)`)
	// A token may be given as the user name. It is longer than any real name.
	urlUserPattern = regexp.MustCompile(`https?://([\w-]{20,}):?@\w`)
	// The MySQL driver's addresses have no scheme.
	dsnPasswordPattern = regexp.MustCompile(`\w:([^\s"']+)@(?:tcp|unix)\(`)
	// These are placeholders for a value that a shell, a template or the reader fills in.
	placeholderPattern = regexp.MustCompile(`^[$<%{\[(]|\$[({]|{{|[>\]]$|^(?:[*.xX]+|@\w+@|__\w+__|password|passwd|pass|pwd|token)$`)
	escapedPattern     = regexp.MustCompile(`^%[0-9A-F]{2}`)
)

// isPlaceholder reports whether text is a placeholder for a credential, such as ${PASSWORD}.
func isPlaceholder(text string) bool {
	return placeholderPattern.MatchString(escapedPattern.ReplaceAllString(text, "_"))
}

// HasPrivateKey reports whether text holds a private key in PEM, as it is or in base64.
func HasPrivateKey(text string) bool { return hidePrivateKeys(text) != text }

// Find says what kind of credential text holds, as in "a private key", or returns "".
func Find(text string) string {
	switch {
	case HasPrivateKey(text):
		return "a private key"
	case hideInURLs(text, urlPasswordPattern, emailPasswordPattern, dsnPasswordPattern) != text:
		return "a URL with a password"
	case hideInURLs(text, urlTokenPattern, urlUserPattern) != text:
		return "a URL with a token"
	}
	return ""
}

// Hide returns text with Hidden in place of each credential that Find or HasNamed would find.
func Hide(text string) string {
	text = hideInURLs(hidePrivateKeys(text), urlPasswordPattern, emailPasswordPattern, dsnPasswordPattern, urlTokenPattern, urlUserPattern)
	return hideNamed(text)
}

func hidePrivateKeys(text string) string {
	if strings.Contains(text, "PRIVATE KEY") {
		text = hideGroup(text, privateKeyPattern)
	}
	if !strings.Contains(text, "LS0tLS1CRUdJTi") {
		return text
	}
	return encodedPEMPattern.ReplaceAllStringFunc(text, func(encoded string) string {
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // what comes before a fault is enough
		if privateKeyPattern.Match(decoded) {
			return Hidden
		}
		return encoded
	})
}

// hideInURLs searches only the lines that could hold a URL with a credential, since a text may be long.
func hideInURLs(text string, patterns ...*regexp.Regexp) string {
	mayHold := func(text string) bool {
		return strings.Contains(text, "@") || (strings.Contains(text, "://") && strings.Contains(text, "="))
	}
	if !mayHold(text) {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		for i := 0; i < len(patterns) && mayHold(line); i++ {
			line = hideGroup(line, patterns[i])
		}
		out.WriteString(line)
	}
	return out.String()
}

// hideGroup hides the pattern's first group in each match.
func hideGroup(text string, pattern *regexp.Regexp) string {
	var out strings.Builder
	copied := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if start, end := match[2], match[3]; !isPlaceholder(text[start:end]) {
			out.WriteString(text[copied:start] + Hidden)
			copied = end
		}
	}
	return out.String() + text[copied:]
}

// IsName reports whether the name of a key, a flag or a variable suggests that it holds a credential, rather than a reference to one.
func IsName(name string) bool {
	name = strings.TrimRight(strings.Map(func(r rune) rune {
		if strings.ContainsRune("_-.", r) {
			return -1
		}
		return r
	}, strings.ToLower(name)), "0123456789")
	endings := []string{
		"password", "passwd", "passphrase", "token", "dbpass", "adminpass", "rootpass", "userpass", "smtppass", "dbpwd", "sqlpwd",
		"apikey", "secretkey", "secretkeybase", "secretaccesskey", "privatekey", "encryptionkey", "signingkey", "licensekey",
		"clientsecret", "jwtsecret", "cookiesecret", "sessionsecret", "sharedsecret", "apisecret", "hmacsecret", "signingsecret",
	}
	hasEnding := slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	return name == "pwd" || name == "pass" || (hasEnding && !strings.Contains(name, "existing"))
}

// IsPassword reports whether text is a credential, judging by the name of its key, flag or variable. A boolean, a path or a placeholder
// is never a credential.
func IsPassword(name, text string) bool {
	if !IsName(name) {
		return false
	}
	_, isBool := yamlfile.ParseBool(text)
	return text != "" && !isBool && !strings.HasPrefix(text, "/") && !isPlaceholder(text)
}

// FlagOf returns the first of two arguments if it is a flag whose value is the second, and else "".
func FlagOf(first, second string) string {
	if !strings.HasPrefix(first, "--") || strings.ContainsAny(first, "= ") || strings.HasPrefix(second, "-") {
		return ""
	}
	return first
}

// HasNamed reports whether text assigns a credential to a name, as a command line, a configuration file or an HTTP header does. Unlike
// the credentials that Find finds, it may be a well-known default.
func HasNamed(text string) bool { return hideNamed(text) != text }

var (
	// assignedPattern matches what follows a name: the rest of its quotes, a separator, and a value.
	assignedPattern = regexp.MustCompile(`^(?:\\?["'])?(?:[ \t]*[=:][ \t]*|([ \t]+))(?:\\?"([^"\\\n]*)|'([^'\n]*)|([^\s"',;&\\]+))`)
	// codePattern matches a value that is more likely an expression or a type than a password.
	codePattern = regexp.MustCompile(`(?i)[(\[]|^[-|>&*#~!` + "`" + `]|` +
		`[._](?:pass|token|key|secret)|(?:password|token|key|secret)[._]|^(?:string|required|optional)$`)
	headerPattern = regexp.MustCompile(
		`\b(?:Bearer|Authorization["']?[:=] *["']?Basic) +((?:[\w.~+/-]*\d|[\w.~+/-]*[A-Z]{2}[a-z])[\w.~+/-]*=*)`)
)

// shortestBare is the length below which a value with no quotes is taken for a word such as null.
const shortestBare = 6

func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.'
}

func hideNamed(text string) string {
	if strings.Contains(text, "Bearer") || strings.Contains(text, "Basic") {
		text = hideGroup(text, headerPattern)
	}
	var out strings.Builder
	copied := 0
	for end := 0; end < len(text); end++ {
		start := end
		for end < len(text) && isNameByte(text[end]) {
			end++
		}
		if from, to := assignedValue(text[start:end], text[end:]); from < to {
			out.WriteString(text[copied:end+from] + Hidden)
			copied, end = end+to, end+to
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// assignedValue returns the range of the credential in the text that follows a name. The range is empty if there is none.
func assignedValue(name, after string) (from, to int) {
	isFlag := strings.HasPrefix(name, "-")
	if len(name) < len("pwd") {
		return 0, 0
	}
	next := strings.TrimLeft(after, "\\\"' \t")
	if next == "" || (!isFlag && next[0] != '=' && next[0] != ':') || !IsName(name) {
		return 0, 0
	}
	m := assignedPattern.FindStringSubmatchIndex(after)
	if m == nil || (m[2] >= 0 && !isFlag) {
		return 0, 0
	}
	from, to = max(m[4], m[6], m[8]), max(m[5], m[7], m[9])
	value, isBare := after[from:to], m[8] >= 0
	isFlagValue := isFlag && m[2] < 0
	if !IsPassword(name, value) || (isBare && !isFlagValue && (len(value) < shortestBare || codePattern.MatchString(value))) {
		return 0, 0
	}
	return from, to
}
