package node

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/bundle/transition"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/node/internal/system"
	"github.com/waybill-dev/waybill/problem"
)

// pinnedGenerations is how many keep their images from the kubelet's garbage collection:
// the current one, and the one that a rollback goes to. More would fill the disk.
const pinnedGenerations = 2

// images returns what a group's runtimes must hold.
func (c *change) images(group bundle.NodeGroup) (images []system.Image) {
	for _, image := range c.source.bundle.Images {
		if !slices.Contains(group.Images, image.Reference) {
			continue
		}
		open := func(ctx context.Context) (system.Source, int64, error) {
			relay, err := c.source.RelayImage(ctx, image.Reference, c.target.Platform)
			if err != nil {
				return nil, 0, err
			}
			return relay, relay.Size, nil
		}
		for _, runtime := range c.runtimes(image, group) {
			images = append(images, system.Image{Runtime: runtime, Reference: image.Reference, Open: open})
		}
	}
	return images
}

// runtimes says who runs an image: podman for a unit that calls it, nobody for a file taken out of it, and else containerd.
func (c *change) runtimes(image bundle.Image, group bundle.NodeGroup) (runtimes []system.Runtime) {
	for _, user := range image.UsedBy {
		_, name, _ := strings.Cut(user, ": ")
		content := c.source.bundle.File(bundle.HostFileName(group.Name, name))
		switch {
		case !path.IsAbs(name):
			runtimes = append(runtimes, system.Containerd)
		case !bytes.Contains(content, []byte(image.Reference)):
		case strings.HasPrefix(name, "/etc/containers/"), strings.HasPrefix(name, transition.UnitFolder+"/") && bytes.Contains(content, []byte("podman")):
			runtimes = append(runtimes, system.Podman)
		default:
			runtimes = append(runtimes, system.Containerd)
		}
	}
	slices.Sort(runtimes)
	return slices.Compact(runtimes)
}

// tidy follows a closed journal. It settles which images the host keeps, out of those that the generations
// in before had, and takes the agent's own files off a host with no release. A failure only costs room.
func (r *run) tidy(ctx context.Context, changed *state.Release, before []state.Generation) {
	var pinned, kept, dropped []string
	inUse := false
	for _, release := range append([]*state.Release{changed}, r.releases...) {
		inUse = inUse || len(release.Generations) > 0 || release.Journal != nil
		for i, generation := range release.Generations {
			if kept = append(kept, generation.Images...); i < pinnedGenerations {
				pinned = append(pinned, generation.Images...)
			}
		}
	}
	for _, generation := range before {
		dropped = append(dropped, generation.Images...)
	}
	dropped = slices.DeleteFunc(dropped, func(image string) bool { return slices.Contains(kept, image) })
	slices.Sort(pinned)
	slices.Sort(dropped)
	if len(kept)+len(dropped) > 0 {
		if err := r.host.KeepImages(ctx, slices.Compact(pinned), slices.Compact(dropped)); err != nil {
			r.warn(problem.Warnf("", "pinning the images of the last %d generations: %v", pinnedGenerations, err))
		}
	}
	if inUse {
		return
	}
	if err := r.host.RecoverAtBoot(ctx, false); err != nil {
		r.warn(problem.Warnf("", "removing the agent's boot units: %v", err))
	}
}
