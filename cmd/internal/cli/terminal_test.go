package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

func steersTerminal(text string) bool {
	return !utf8.ValidString(text) || strings.ContainsFunc(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	})
}

func TestEveryStreamOfACommandIsEscaped(t *testing.T) {
	const name = "a\x1b]0;title\x07\r\u009b2J\x9bé"
	defer log.SetOutput(log.Writer())
	var out, errOut bytes.Buffer
	root := &cobra.Command{Use: "program", RunE: func(cmd *cobra.Command, _ []string) error {
		log.Print(name)
		fmt.Fprintln(cmd.ErrOrStderr(), name)
		return errors.Join(errors.New(name), new(Output).Print(cmd.OutOrStdout(), nil, func(w io.Writer) { fmt.Fprintln(w, name) }))
	}}
	root.SetArgs([]string{})
	root.SetOut(&out)
	root.SetErr(&errOut)
	Run(root)
	const want = `a\x1b]0;title\x07\x0d\u009b2J\x9bé` + "\n"
	if out.String() != want || strings.Count(errOut.String(), want) != 3 {
		t.Errorf("printed %q and %q", &out, &errOut)
	}
}

func TestNoControlCharacterPassesHoweverWritesAreSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out bytes.Buffer
		w := Escaped(&out)
		for _, part := range rapid.SliceOf(rapid.SliceOf(rapid.SampledFrom([]byte("a\n\r\x1b\x7f\xc2\x9b\xe2\x82")))).Draw(t, "writes") {
			_, _ = w.Write(part)
		}
		if steersTerminal(out.String()) {
			t.Fatalf("wrote %q", &out)
		}
	})
}

func TestEscapingKeepsTheMeaningOfJSONAndYAML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("a\\\r\x1b\x7f\u0085\u009b€"))).Draw(t, "text")
		var asJSON, asYAML bytes.Buffer
		var got string
		if err := errors.Join(PrintJSON(Escaped(&asJSON), text), json.Unmarshal(asJSON.Bytes(), &got)); err != nil || got != text {
			t.Fatalf("JSON %s gives %q: %v", &asJSON, got, err)
		}
		encoded, _ := yamlfile.Marshal(map[string]string{"k": text})
		w := Escaped(&asYAML)
		for _, b := range encoded {
			_, _ = w.Write([]byte{b})
		}
		if !bytes.Equal(asYAML.Bytes(), encoded) {
			t.Fatalf("YAML %q became %q", encoded, &asYAML)
		}
	})
}
