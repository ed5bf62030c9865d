//go:build e2e

package gitops

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// siteFlags syncs a release with a site's image prefix, pull secret and fact, and then changes only those.
func siteFlags(s *scenario) {
	seed := hook{name: "seed", events: "post-install"}
	r := s.publish(s.build("1.0.0",
		component{name: "store", objects: deployment("store", "1")},
		component{name: "shop", settings: regionFact + "needs: [store]", objects: deployment("shop", "1", readsRegion) + seed.String()},
	))
	for _, site := range []struct {
		name string
		pods []string
	}{{"north", []string{"store", "shop", seed.name}}, {"south", []string{"store", "shop"}}} {
		prefix, secret := "registry."+site.name+".example/k8s", "login-"+site.name
		s.flags = "--image-prefix " + prefix + " --image-pull-secret " + secret + " --fact region=" + site.name
		s.sync(r)
		await(s.T, "the cluster has the settings of the site "+site.name, func() error {
			if got := s.value("ConfigMap waybill-facts", "data.region"); got != site.name {
				return fmt.Errorf("the fact is %q", got)
			}
			for _, name := range site.pods {
				if err := s.pullsFrom(name, prefix, secret); err != nil {
					return err
				}
			}
			return nil
		})
		for _, name := range site.pods {
			if first := s.kubelet.Pods(s.running(name, ""))[0].Spec.Containers[0].Image; !strings.HasPrefix(
				first,
				"registry.north.example/",
			) {
				s.Errorf("the first pod of %s had the image %s", name, first)
			}
		}
	}
}

// pullsFrom returns an error unless the newest pod of an image pulls it by digest from under a prefix, with only that Secret.
func (s *scenario) pullsFrom(name, prefix, secret string) error {
	pods := s.kubelet.Pods(s.running(name, ""))
	if len(pods) == 0 {
		return fmt.Errorf("%s has no pod", name)
	}
	spec := pods[len(pods)-1].Spec
	if got := spec.Containers[0].Image; !strings.HasPrefix(got, prefix+"/") || !strings.Contains(got, "@sha256:") {
		return fmt.Errorf("%s has the image %s", name, got)
	}
	if !slices.Equal(spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: secret}}) {
		return fmt.Errorf("%s has the pull secrets %v", name, spec.ImagePullSecrets)
	}
	return nil
}
