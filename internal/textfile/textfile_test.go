package textfile

import (
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for name, raw := range map[string]string{
		"UTF-8 with a BOM": "\ufeffa=é\nb\n",
		"CRLF":             "a=é\r\nb\r\n",
		"CRLF made twice":  "a=é\r\r\nb\r\r\n",
		"CR":               "a=é\rb\r",
		"UTF-16LE":         "\xff\xfea\x00=\x00\xe9\x00\n\x00b\x00\n\x00",
		"UTF-16BE":         "\xfe\xff\x00a\x00=\x00\xe9\x00\n\x00b\x00\n",
	} {
		if got, problems := Decode("in", []byte(raw)); got != "a=é\nb\n" || problems != nil {
			t.Errorf("%s gives %q; %v", name, got, problems)
		}
	}
}

func TestWhatIsNoTextIsRefused(t *testing.T) {
	for raw, want := range map[string]string{
		"a\n# caf\xe9":             "in:2: error: the byte 0xe9 is not UTF-8",
		"a\x00=\x00b\x00":          "UTF-16 without a byte order mark",
		"ab\n\x00":                 "in:2: error: the byte 0x00",
		"\xff\xfea\x00b":           "cut short",
		strings.Repeat("a", 2<<20): "limit of 1 MiB",
	} {
		if _, problems := Read("in", strings.NewReader(raw), 1<<20); !strings.Contains(problems.Error(), want) {
			t.Errorf("want %q, got %v", want, problems)
		}
	}
}

func TestCheckPasted(t *testing.T) {
	for text, want := range map[string]string{
		"a=b\n```\n":         "in:2: error: this line holds a Markdown fence",
		"\x1b[32ma=b":        "colour code",
		"a:\n\u00a0\u00a0b:": "in:2: error: this line holds a no-break space",
		"a\u200b=b":          "zero-width",
		"a=b\n\ufeffc=d":     "byte order mark",
		"a=b\n\x1a":          "Ctrl-Z",
	} {
		if problems := CheckPasted("in", text); !strings.Contains(problems.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, problems, want)
		}
	}
	if problems := CheckPasted("in", "  # a\u00a0: b\nc=é\n"); problems != nil {
		t.Errorf("a comment was refused: %v", problems)
	}
}
