package overlay

import (
	"regexp"
	"strings"

	"github.com/waybill-dev/waybill/internal/credential"
)

// echoPattern matches the places where kustomize's errors repeat a patch, a generator or an object, any of
// which may hold a password. Each alternative has one group, for the words to keep.
var echoPattern = regexp.MustCompile(`(?s)` + strings.Join([]string{
	"(trouble configuring builtin \\w+) with config: `.*`",
	`(patch) from \[patch: .*\]`,
	`(patch|field):? \[patch: .*\]`,
	`(must specify one of patch and path) in.*`,
	`(at the same time|Too many possible referral targets|invalid map key|invalid literal source).*`,
	`literal sources \[.*?\]: ()`,
	`(missing [\w.]+|empty item at \S+) in object.*`,
	`(cannot be found|expected 1 resource, found \d+) in .*`,
	`(but got \w+): node contents.*`,
	"(cannot unmarshal !!\\w+) `[^`]*`",
	`(env source files: \[.*?\]): .*(?:is not a valid key name|environment variable name).*`,
}, "|"))

// describeFailure returns the cause in one of kustomize's errors, on one line and without the input that it repeats.
func (t *tree) describeFailure(err error) string {
	message := echoPattern.ReplaceAllStringFunc(err.Error(), func(echo string) string {
		return strings.Join(echoPattern.FindStringSubmatch(echo)[1:], "")
	})
	message = strings.NewReplacer(
		"accumulating components: ", "", "accumulateDirectory: ", "", "recursed accumulation of path '"+inMemory(t.root)+"': ", "",
		inMemory(t.root), t.displayRoot, `\n`, " ", "\n", " ", `\"`, `"`,
	).Replace(message)
	return credential.Hide(strings.Trim(message, `" `))
}
