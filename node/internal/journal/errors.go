package journal

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A rewordedError has a different message from its cause.
type rewordedError struct {
	text  string
	cause error
}

func (e rewordedError) Error() string { return e.text }

func (e rewordedError) Unwrap() error { return e.cause }

// appendMessage adds text to the first line of an error's message, so that any log lines that it quotes stay at the end.
func appendMessage(err error, format string, args ...any) error {
	first, rest, hasRest := strings.Cut(err.Error(), "\n")
	text := first + fmt.Sprintf(format, args...)
	if hasRest {
		text += "\n" + rest
	}
	return rewordedError{text, err}
}

// redact removes secrets from an error's message, including their URL-escaped and JSON-escaped forms.
func redact(err error, secrets []string) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	// One secret may hold another, so the longest goes first.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		quoted, _ := json.Marshal(secret) // A string always encodes.
		inURL := strings.ReplaceAll(url.QueryEscape(secret), "+", "%20")
		for _, spelling := range []string{secret, string(quoted[1 : len(quoted)-1]), inURL} {
			text = strings.ReplaceAll(text, spelling, "***")
		}
	}
	return rewordedError{text, err}
}
