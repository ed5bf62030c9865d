package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
)

// NoMirror is the ImageAccess.Mirror that takes a host off its mirror.
const NoMirror = "none"

// ImageAccess is what containerd, the kubelet and podman need to pull from a
// site's registry: the mirror, or the registry of the release's prefix.
// What it leaves out stays as the host has it, as long as the registry is the same.
type ImageAccess struct {
	// Mirror, written HOST/PREFIX, is where `waybill mirror` put a release that has no prefix.
	Mirror string
	// PlainHTTP lets the mirror speak HTTP.
	PlainHTTP bool
	// CA holds the PEM certificates of the registry's authority.
	CA []byte
	// Keychain, if set, has the registry's login, which is written onto the host.
	Keychain authn.Keychain
	// NoPlainHTTP, NoCA and NoLogin clear what the host has.
	NoPlainHTTP, NoCA, NoLogin bool
}

// mirror returns the given mirror as HOST/PREFIX, or "".
func (a ImageAccess) mirror() string {
	if a.Mirror == NoMirror {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(a.Mirror, "oci://"), "/")
}

// over returns the given settings, and the earlier ones where they say nothing.
func (a ImageAccess) over(earlier desired.RegistryAccess) desired.RegistryAccess {
	site := desired.RegistryAccess{PlainHTTP: a.PlainHTTP || (earlier.PlainHTTP && !a.NoPlainHTTP), CA: a.CA, Keychain: a.Keychain}
	if len(site.CA) == 0 && !a.NoCA {
		site.CA = earlier.CA
	}
	if site.Keychain == nil && !a.NoLogin {
		site.Keychain = earlier.Keychain
	}
	return site
}

// newClient returns a client with the given settings, and else with those of all the host's
// releases, since it has yet to read which release this is. It reads images from mirror, if any.
func (r *run) newClient(given ImageAccess, mirror string) (*registry.Client, error) {
	var known desired.RegistryAccess
	keychains := []authn.Keychain{authfile.UserKeychain()}
	for _, release := range r.releases {
		site, _ := desired.StoredAccess(release.Current(), r.readShared) // addAccessFiles reports what is damaged.
		known.PlainHTTP, known.CA = known.PlainHTTP || site.PlainHTTP, slices.Concat(known.CA, site.CA)
		if site.Keychain != nil {
			keychains = append(keychains, site.Keychain)
		}
	}
	known.Keychain = authn.NewMultiKeychain(keychains...)
	site := given.over(known)
	options := registry.Options{
		PlainHTTP: site.PlainHTTP, CA: site.CA, Keychain: site.Keychain,
		Observe: func(e event.Event) { r.logf("%s", e) },
	}
	if mirror != "" {
		options.ImagesFrom = "oci://" + mirror
	}
	return registry.New(options)
}

// addAccessFiles makes the runtimes' settings part of the target, so that they change and go back with it.
func (c *change) addAccessFiles(given ImageAccess) error {
	b, mirror := c.source.bundle, given.mirror()
	switch {
	case mirror != "" && b.Naming.Prefix != "":
		return problem.BadInputf("%s %s names its images under %s, so it has no use for --image-mirror; leave that out",
			b.Name, b.Version, b.Naming.Prefix)
	case given.Mirror == "" && b.Naming.Prefix == "":
		mirror = c.release.Current().ImageMirror
	}
	c.target.ImageMirror, c.target.ImageRegistry = mirror, desired.RegistryAccess{Mirror: mirror, Prefix: b.Naming.Prefix}.Registry()
	earlier, err := desired.StoredAccess(c.earlierAccess(), c.readShared)
	restated := (len(given.CA) > 0 || given.NoCA) && (given.Keychain != nil || given.NoLogin)
	if err != nil && !restated {
		return fmt.Errorf("%w; give --auth-file and --ca-file again, each as a file or as none", err)
	}
	site := given.over(earlier)
	site.Mirror, site.Prefix = mirror, b.Naming.Prefix
	files, err := site.Files(b.Images)
	if err != nil {
		return err
	}
	for _, f := range files {
		file := state.File{Path: f.Path, Component: state.AccessComponent, Secret: f.Secret}
		file.Entry = disk.Entry{Kind: disk.File, Mode: 0o644, Digest: c.contents.Add(f.Content), Size: int64(len(f.Content))}
		if f.Secret {
			file.Mode = 0o600
		}
		c.target.Files = append(c.target.Files, file)
	}
	desired.SortFiles(c.target.Files)
	return nil
}

// earlierAccess returns the generation whose settings for the target's registry carry over, which is empty if there is none.
// A login is never carried to another registry. A release that is new to the registry takes another release's settings.
func (c *change) earlierAccess() state.Generation {
	for _, release := range append([]*state.Release{c.release}, c.releases...) {
		if current := release.Current(); current.ImageRegistry != "" && current.ImageRegistry == c.target.ImageRegistry {
			return current
		}
	}
	return state.Generation{}
}
