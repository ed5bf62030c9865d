package pipeline

import (
	"io/fs"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/problem"
)

// Labels returns the value, origin and status of each of an input's labels. An input with errors may still have labels.
func (c Client) Labels(in builder.Input) ([]builder.Label, problem.List) {
	if problems := checkReleaseFiles(in); problems != nil {
		return []builder.Label{}, problems
	}
	return c.offlineBuilder().Labels(in)
}

// Catalogue returns the definitions of the built-in labels.
func (c Client) Catalogue() ([]builder.Definition, error) { return c.offlineBuilder().Catalogue() }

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
