package cli

import (
	"strings"

	"github.com/waybill-dev/waybill/problem"
)

// ParseFacts reads the values of --fact. Its problems never quote a value, since it may be a secret.
func ParseFacts(flags []string) (map[string]string, problem.List) {
	var problems problem.List
	facts := map[string]string{}
	for i, flag := range flags {
		name, value, ok := strings.Cut(flag, "=")
		name = strings.TrimSpace(name)
		if earlier, repeated := facts[name]; !ok || name == "" {
			problems.Add(problem.Errorf("--fact", "number %d is not NAME=VALUE", i+1).
				WithFix("write it like --fact node_name=worker-1"))
		} else if repeated && earlier != value {
			problems.Add(problem.Errorf("--fact", "%q has two values", name).WithFix("keep one"))
		} else {
			facts[name] = value
		}
	}
	return facts, problems
}
