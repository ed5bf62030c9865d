package pipeline

import (
	"context"

	"github.com/waybill-dev/waybill/builder"
)

// Images lists the images of a release. The input's File is a release file, or the location of a built release.
func (c Client) Images(ctx context.Context, in builder.Input) (*builder.ImageList, error) {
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
	c.Observe.Send(Rendered(problems))
	return list, err
}
