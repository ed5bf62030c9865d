package pipeline

import (
	"context"

	"github.com/waybill-dev/waybill/builder"
)

// An ImageReport lists a release's images.
type ImageReport struct {
	*builder.ImageList
	// Missing holds the images that the trial cluster runs and the release lacks. It is nil if no cluster was compared.
	Missing []MissingImage `json:"missing,omitzero"`
}

// Images lists the images of a release. The input's File is a release file, or the location of a built release.
// If trial is not nil, the images are also compared with those that the cluster's pods run.
func (c Client) Images(ctx context.Context, in builder.Input, trial *Trial) (*ImageReport, error) {
	list, err := c.listImages(ctx, in)
	if err != nil {
		return nil, err
	}
	report := &ImageReport{ImageList: list}
	if trial != nil {
		report.Missing, err = trial.missingImages(ctx, list)
	}
	return report, err
}

func (c Client) listImages(ctx context.Context, in builder.Input) (*builder.ImageList, error) {
	if err := checkNoOverrides(in); err != nil {
		return nil, err
	}
	if isBuilt(in) {
		b, err := c.readBundle(ctx, in.File)
		if err != nil {
			return nil, err
		}
		return builder.ListImages(b)
	}
	b, err := c.builder()
	if err != nil {
		return nil, err
	}
	list, problems, err := b.Images(ctx, in)
	c.Observe.Send(Rendered{problems})
	return list, err
}
