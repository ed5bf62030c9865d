package host

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// Arguments builds a program's command line from fragments that hold one argument per line, starting with the owner's fragment. The
// user's options come last, and replace flags of the same name. The flags in additive are kept, since the program combines their values.
func Arguments(program string, fragments []Fragment, additive, options []string) ([]string, problem.List) {
	var (
		arguments []string
		problems  problem.List
	)
	type author struct {
		index     int
		component string
	}
	first := map[string]author{}
	for _, fragment := range fragments {
		for line := range strings.Lines(fragment.Text) {
			argument := strings.TrimSpace(line)
			name := label.FlagName(argument)
			earlier, repeated := first[name]
			switch {
			case argument == "" || strings.HasPrefix(argument, "#"):
			case name == "" || !repeated:
				first[name] = author{len(arguments), fragment.Component}
				arguments = append(arguments, argument)
			case slices.Contains(arguments, argument):
			case slices.Contains(additive, name):
				_, value, _ := strings.Cut(argument, "=")
				arguments[earlier.index] += "," + value
			case earlier.component == fragment.Component:
				arguments = append(arguments, argument)
			default:
				problems.Add(problem.Errorf(fragment.Origin, "%s and %s give --%s of %s different values",
					earlier.component, fragment.Component, name, program).
					WithFix("set it in one of them"))
			}
		}
	}
	overridden := map[string]bool{}
	for _, word := range options {
		overridden[label.FlagName(word)] = true
	}
	return append(slices.DeleteFunc(arguments, func(argument string) bool {
		name := label.FlagName(argument)
		return name != "" && overridden[name] && (!slices.Contains(additive, name) || slices.Contains(options, argument))
	}), options...), problems
}
