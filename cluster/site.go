package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/internal/problem"
)

// chooseSite puts into the record the image prefix and pull secrets that this apply uses: those it was given, or else the last apply's.
func (a *applier) chooseSite(record *inventory.Inventory) error {
	if record.Format < 2 {
		if err := a.inferSite(record); err != nil {
			return err
		}
	}
	switch {
	case a.ImagePrefix != "":
		record.ImagePrefix, _ = plan.CleanPrefix("", a.ImagePrefix) // prepare has checked it
	case record.ImagePrefix == "":
	case a.ClearImagePrefix:
		a.notify("pods no longer pull from %s", record.ImagePrefix)
		record.ImagePrefix = ""
	default:
		a.notify(`pods pull from %s, as before; --image-prefix="" ends that`, record.ImagePrefix)
	}
	switch {
	case len(a.ImagePullSecrets) > 0 || a.ClearImagePullSecrets:
		record.ImagePullSecrets = a.ImagePullSecrets
	case len(record.ImagePullSecrets) > 0:
		a.notify(`pods get the pull secrets %s, as before; --image-pull-secret="" ends that`, strings.Join(record.ImagePullSecrets, ", "))
	}
	return nil
}

// inferSite reads the settings off the live pods, where no inventory has them: format 1 did not keep them, nor does Flux or Helm.
func (a *applier) inferSite(record *inventory.Inventory) error {
	var pods []*corev1.PodSpec
	for _, step := range a.steps {
		for _, o := range step.Objects {
			stored := a.surveyed[plan.IDOf(o)]
			if stored == nil {
				continue
			}
			wanted, present := plan.PodOf(o), plan.PodOf(stored)
			if wanted == nil || present == nil || !slices.ContainsFunc(present.Containers, isPinned) {
				continue
			}
			pods = append(pods, present)
			for _, secret := range present.ImagePullSecrets {
				if !slices.Contains(wanted.ImagePullSecrets, secret) && !slices.Contains(record.ImagePullSecrets, secret.Name) {
					record.ImagePullSecrets = append(record.ImagePullSecrets, secret.Name)
				}
			}
		}
	}
	// The site's secrets were added to every pod.
	record.ImagePullSecrets = slices.DeleteFunc(record.ImagePullSecrets, func(name string) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.PodSpec) bool {
			return !slices.Contains(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		})
	})
	record.ImagePrefix = a.prefixOf(pods)
	// The earlier release may have been built with that prefix, and this one deliberately with another.
	ambiguous := record.ImagePrefix != "" && a.bundle.Naming.Prefix != "" && record.Digest != a.bundle.Digest.String()
	if ambiguous && a.ImagePrefix == "" && !a.ClearImagePrefix {
		return problem.BadInputf(`pods pull from %s now, and the release names %s; `+
			`pass --image-prefix %[1]s to keep that, or --image-prefix="" to move them`,
			record.ImagePrefix, strings.TrimSuffix(a.bundle.Naming.Prefix, "/"))
	}
	return nil
}

func isPinned(container corev1.Container) bool { return strings.Contains(container.Image, "@") }

// prefixOf returns the prefix under which pods find one of the release's images, if that is not where the release has it.
func (a *applier) prefixOf(pods []*corev1.PodSpec) string {
	for _, pod := range pods {
		for _, container := range pod.Containers {
			present := repositoryOf(container.Image)
			prefix, longest := "", ""
			for _, image := range a.bundle.Images {
				if present == repositoryOf(image.Reference) {
					return ""
				}
				if before, ok := strings.CutSuffix(present, "/"+image.Path); ok && len(image.Path) > len(longest) {
					prefix, longest = before, image.Path
				}
			}
			if clean, err := plan.CleanPrefix("", prefix); err == nil {
				return clean
			}
		}
	}
	return ""
}

func repositoryOf(reference string) string {
	name, _, _ := strings.Cut(reference, "@")
	return bundle.Image{Source: name}.Repository()
}
