package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// MoveImages puts the images that a release's generated Secrets name under a site's prefix, as Apply does. With no prefix they stay.
func MoveImages(b *bundle.Bundle, secrets []corev1.Secret, imagePrefix string) error {
	site, err := plan.NewSite(b, imagePrefix, nil)
	if err != nil {
		return err
	}
	for i := range secrets {
		site.AdaptSecret(&secrets[i])
	}
	return nil
}
