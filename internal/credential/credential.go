// Package credential finds passwords, tokens and private keys in text, and hides them.
package credential

import (
	"encoding/base64"
	"regexp"
	"strings"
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
