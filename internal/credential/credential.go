// Package credential finds passwords, tokens and private keys in text, and hides them.
package credential

import (
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// Hidden stands for a credential in text that is printed.
const Hidden = "***"

var (
	// Between its lines a key may have escaped line breaks, indentation or PEM's headers.
	privateKeyPattern = regexp.MustCompile(
		`-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]|[\w-]+: [^\n]*\n)*([A-Za-z0-9+/]{32}(?:[A-Za-z0-9+/=\s]|\\[nr])*)`)
	// This is how "-----BEGIN" starts in base64.
	encodedPEMPattern = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*`)
	// A password runs to the last @ before the path, since people leave @ in it unescaped.
	urlPasswordPattern = regexp.MustCompile(`\w://[^\s:/@"'\[\]]*:([^\s/"']+|[^\s/"'\d][^\s"',;]*)@[\w\[$({<]`)
	urlTokenPattern    = regexp.MustCompile(`(?i)\w://[^\s"']*[?&;](?:\w+[_-])?(?:token|password|secret|api_?key|signature|sig)=([^\s&;"'#\\]+)`)
	// These stand for a value that a shell, a template or the reader fills in.
	placeholderPattern = regexp.MustCompile(`^[$<%{\[(]|\$[({]|{{|[>\]]$|^(?:[*.xX]+|@\w+@|__\w+__|password|passwd|pass|pwd|token)$`)
	escapedPattern     = regexp.MustCompile(`^%[0-9A-F]{2}`)

	namePattern = regexp.MustCompile(
		`(?:password|passwd|passphrase|token|(?:db|admin|root|user|smtp)pass|(?:api|secret|secretaccess|private|encryption|signing|license)key|` +
			`(?:client|jwt|cookie|session|shared|api|hmac|signing)secret)\d*$`)
)

// IsPlaceholder reports whether text only stands for a credential, as ${PASSWORD} does.
func IsPlaceholder(text string) bool {
	return placeholderPattern.MatchString(escapedPattern.ReplaceAllString(text, "_"))
}

// IsName reports whether a key, a flag or a variable is named as one that holds a credential, and not a reference to one.
func IsName(name string) bool {
	name = strings.ToLower(strings.NewReplacer("_", "", "-", "", ".", "").Replace(name))
	return namePattern.MatchString(name) && !strings.Contains(name, "existing")
}

// IsPassword reports whether text is a credential, to judge by the name of its key, flag or variable.
// A switch, a path and a placeholder are none, whatever their name.
func IsPassword(name, text string) bool {
	_, isBool := yamlfile.ParseBool(text)
	return IsName(name) && text != "" && !isBool && !strings.HasPrefix(text, "/") && !IsPlaceholder(text)
}

// CutPasswordFlag returns the name in an argument such as --password=TEXT, and whether it is one.
func CutPasswordFlag(argument string) (name string, ok bool) {
	name, text, _ := strings.Cut(argument, "=")
	return name, strings.HasPrefix(name, "--") && !strings.Contains(name, " ") && IsPassword(name, text)
}

// HasPrivateKey reports whether text holds a private key in PEM, as it is or in base64.
func HasPrivateKey(text string) bool { return hidePrivateKeys(text) != text }

// Find says what kind of credential text holds, as in "a private key", or returns "".
func Find(text string) string {
	switch {
	case HasPrivateKey(text):
		return "a private key"
	case hideInURLs(text, urlPasswordPattern) != text:
		return "a URL with a password"
	case hideInURLs(text, urlTokenPattern) != text:
		return "a URL with a token"
	}
	return ""
}

// Hide returns text with Hidden in place of each credential that Find would find.
func Hide(text string) string {
	return hideInURLs(hideInURLs(hidePrivateKeys(text), urlPasswordPattern), urlTokenPattern)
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

func hideInURLs(text string, pattern *regexp.Regexp) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return hideGroup(text, pattern)
}

// hideGroup hides the pattern's first group in each match.
func hideGroup(text string, pattern *regexp.Regexp) string {
	var out strings.Builder
	copied := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if start, end := match[2], match[3]; !IsPlaceholder(text[start:end]) {
			out.WriteString(text[copied:start] + Hidden)
			copied = end
		}
	}
	return out.String() + text[copied:]
}
