package command

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
)

// mistakenFiles reports the arguments that stand where a release file should, and are plainly something else.
func mistakenFiles(files []string) problem.List {
	var problems problem.List
	for _, file := range files {
		has := func(name string) bool {
			_, err := os.Stat(filepath.Join(file, name))
			return err == nil
		}
		info, err := os.Stat(file)
		isFolder := err == nil && info.IsDir()
		// The value is not quoted, as it may be a secret.
		name, _, isAssignment := strings.Cut(file, "=")
		switch {
		case err != nil && isAssignment && !strings.ContainsAny(name, `./\`):
			problems.Add(problem.Errorf(name+"=…", "there is no such file").WithFix("to set a label, write --set %s=VALUE", name))
		case has("Chart.yaml"):
			problems.Add(problem.Errorf(file, "it is a Helm chart, not a release file").
				WithFix("name it in one, as `components: [{chart: %s}]`; `waybill init` writes one", file))
		case isFolder && !has("oci-layout"):
			problems.Add(problem.Errorf(file, "it is a folder").WithFix("name a release file; `waybill init` writes one"))
		case registry.IsLocation(file):
			problems.Add(problem.Errorf("", "this command reads a release file, and was given a built release").
				WithFix("name the file that it was built from; `waybill inspect` shows a built release and its labels"))
		}
	}
	return problems
}
