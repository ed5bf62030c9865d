package pipeline

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
)

// Rendered is the event that follows the builder's work on the inputs. Nothing has been written yet.
// It holds the builder's warnings and notes, and may be empty.
type Rendered problem.List

func (r Rendered) String() string {
	return strings.TrimSpace("rendered the inputs\n" + problem.List(r).Report())
}

// isBuilt reports whether an input's File is the location of a built release.
func isBuilt(in builder.Input) bool { return in.FS == nil && registry.IsLocation(in.File) }

// checkNoOverrides refuses labels that are given for a release which is already built.
func checkNoOverrides(in builder.Input) error {
	if isBuilt(in) && (in.Labels != nil || in.Set != nil) {
		return problem.BadInputf("%s is already built, so its labels cannot be changed; name its release file instead", in.File)
	}
	return nil
}

// checkReleaseFiles reports the inputs that are clearly something other than a release file.
func checkReleaseFiles(inputs ...builder.Input) (problems problem.List) {
	writeOne := problem.Hint{To: "write one", Use: "Init"}
	for _, in := range inputs {
		if in.FS != nil {
			continue
		}
		info, err := os.Stat(in.File)
		name, _, isAssignment := strings.Cut(in.File, "=")
		switch {
		case err != nil && isAssignment && !strings.ContainsAny(name, `./\`):
			// The value is not quoted, since it may be a secret.
			problems.Add(problem.Errorf(name+"=…", "there is no such file").
				WithHint(problem.Hint{To: "set a label", Use: "Input.Set", Value: name + "=VALUE"}))
		case exists(filepath.Join(in.File, "Chart.yaml")):
			problems.Add(problem.Errorf(in.File, "it is a Helm chart, not a release file").
				WithFix("name it in a release file, as `components: [{chart: %s}]`", in.File).WithHint(writeOne))
		case err == nil && info.IsDir() && !exists(filepath.Join(in.File, "oci-layout")):
			problems.Add(problem.Errorf(in.File, "it is a folder").WithFix("name a release file").WithHint(writeOne))
		case isBuilt(in):
			problems.Add(problem.Errorf("", "a release file is needed here, but a built release was given").
				WithFix("name the file that it was built from").
				WithHint(problem.Hint{To: "see a built release and its labels", Use: "Inspect"}))
		}
	}
	return problems
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Labels returns the value, origin and status of each of an input's labels. An input with errors may still have labels.
func (c Client) Labels(in builder.Input) ([]builder.Label, problem.List) {
	if problems := checkReleaseFiles(in); problems != nil {
		return []builder.Label{}, problems
	}
	return c.offlineBuilder().Labels(in)
}

// Catalogue returns the definitions of the built-in labels.
func (c Client) Catalogue() ([]builder.Label, error) { return c.offlineBuilder().Catalogue() }

// Import converts a Magnum label set into a tree that holds release.yaml.
// If kubeTag is not empty, the labels are updated for that version of Kubernetes.
func (c Client) Import(in builder.Input, kubeTag string) (fs.FS, error) {
	if problems := checkReleaseFiles(in); problems != nil {
		return nil, problems
	}
	tree, problems := c.offlineBuilder().Import(in, kubeTag)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	c.Observe.Send(Rendered(problems))
	return tree, nil
}
