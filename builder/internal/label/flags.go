package label

import (
	"errors"
	"strings"
	"unicode"
)

// Words splits a command line as a shell does, by spaces, quotes and
// backslashes. Nothing else is special: $, ;, |, & and brackets are text,
// so a shell parser cannot be used.
func Words(line string) ([]string, error) {
	words := []string{}
	var (
		word            strings.Builder
		quote           rune
		inWord, escaped bool
	)
	for _, r := range line {
		switch {
		case escaped && r == '\n':
			escaped = false
			continue
		case escaped:
			// A backslash stays unless it stands before something that it could be quoting.
			if r != '"' && r != '\\' && (quote != 0 || (r != '\'' && r != ' ')) {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			escaped = true
			continue
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote == 0 && unicode.IsSpace(r):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteRune(r)
		}
		inWord = true
	}
	if quote != 0 || escaped {
		return nil, errors.New("a quote is not closed, or a backslash ends it")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// JoinWords is the inverse of Words.
func JoinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsAny(word, `"'\`) || strings.ContainsFunc(word, unicode.IsSpace) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// FlagName returns the name in a word such as --max_pods=50, spelt as Kubernetes
// programs normalise it, or "" if the word is not a flag.
func FlagName(word string) string {
	if !strings.HasPrefix(word, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
	return strings.ReplaceAll(name, "_", "-")
}

func canonicalFlags(text string) (string, *ValueError) {
	words, err := Words(text)
	if err != nil {
		return "", notA(text, "a command line: "+err.Error(), "close the quote, or put a backslash before it")
	}
	if len(words) > 0 && FlagName(words[0]) == "" {
		return "", notA(text, "a list of flags", "start each flag with two dashes, as in --max-pods=60")
	}
	if err := secretIn(words); err != nil {
		return "", err
	}
	for _, word := range words {
		if strings.ContainsFunc(word, isControl) {
			return "", notA(word, "one line of text", "remove the line break or control character from the quoted word")
		}
	}
	return JoinWords(words), nil
}

// secretIn refuses a command line that holds a password: without it the flag would not work, and with it the bundle would publish it.
func secretIn(words []string) *ValueError {
	const fix = "keep it in a file on the node, and name that file with the program's flag for one, " +
		"such as --kubeconfig or --token-auth-file"
	line := strings.Join(words, " ")
	if name, at := findSecretValue(line); at >= 0 {
		return &ValueError{"the value of " + name + " looks like a secret, which would be published in the bundle", fix}
	}
	if _, found := CutPasswords(line); found {
		return &ValueError{"a URL in it holds a password, which would be published in the bundle", fix}
	}
	return nil
}
