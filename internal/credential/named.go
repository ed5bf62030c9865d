package credential

import (
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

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
