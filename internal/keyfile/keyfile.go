// Package keyfile reads the PEM text of a key that is named as cosign names it: by a path, or as env://VARIABLE.
package keyfile

import (
	"os"
	"regexp"
	"strings"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
)

const maxSize = 1 << 20

var (
	variablePattern = regexp.MustCompile(`^\w{1,100}$`)
	// Every PEM header, in the clear and in base64.
	keyTextPattern = regexp.MustCompile(`-----BEGIN|LS0tLS1CRUdJT|\n`)
	boundary       = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
)

// Read returns the text of a key. No error repeats any of it.
func Read(reference string) ([]byte, error) {
	scheme, variable, hasScheme := strings.Cut(reference, "://")
	switch {
	case keyTextPattern.MatchString(reference):
		return nil, problem.BadInputf("a key's text was given in place of its name; name a file, or env://VARIABLE")
	case reference == "":
		return nil, problem.BadInputf("the name of a key is empty; name a file, or env://VARIABLE")
	case !hasScheme:
		text, problems := textfile.ReadFile(reference, maxSize)
		return tidy(text), problems.Err()
	case scheme != "env":
		return nil, problem.BadInputf("a key is a file or env://VARIABLE, not %.20s://; with a key service, sign with cosign "+
			"and verify with the file that `cosign public-key` writes", scheme)
	case !variablePattern.MatchString(variable):
		return nil, problem.BadInputf("env:// is followed by the name of a variable, with no $, as in env://COSIGN_KEY")
	case os.Getenv(variable) == "":
		return nil, problem.BadInputf("%s: the variable is empty or not set", reference)
	}
	text, problems := textfile.Decode(reference, []byte(os.Getenv(variable)))
	return tidy(text), problems.Err()
}

// tidy undoes what pasting does to PEM text: indentation, and line ends that became spaces or \n or were lost.
func tidy(text string) []byte {
	text = strings.NewReplacer(`\r`, "", `\n`, "\n", "\u00a0", " ").Replace(text)
	var out []byte
	for line := range strings.Lines(boundary.ReplaceAllString(text, "\n$0\n")) {
		if line = strings.TrimSpace(line); line != "" {
			out = append(append(out, line...), '\n')
		}
	}
	return out
}
