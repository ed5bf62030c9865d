package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
)

// noMirror is the value of ImageAccess.Mirror that takes a host off its mirror.
const noMirror = "none"

// ImageAccess is what containerd, the kubelet and podman need to pull from a
// site's registry: the mirror, or the registry of the release's prefix.
// What it leaves out stays as the host has it, as long as the registry is the same.
type ImageAccess struct {
	// Mirror, written HOST/PREFIX, is where the images of a release without a prefix were mirrored to.
	// The value "none" takes the host off its mirror.
	Mirror string
	// PlainHTTP says whether the mirror may use HTTP.
	PlainHTTP *bool
	// CA holds the PEM certificates of the registry's authority.
	CA []byte
	// Keychain, if set, has the registry's login, which is written onto the host.
	Keychain authn.Keychain
	// NoCA and NoLogin remove the certificates and the login that the host has.
	NoCA, NoLogin bool
}

// mirror returns the given mirror as HOST/PREFIX, or "".
func (a ImageAccess) mirror() string {
	if a.Mirror == noMirror {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(a.Mirror, "oci://"), "/")
}

// over returns the given settings, and the earlier ones where they say nothing.
func (a ImageAccess) over(earlier desired.RegistryAccess) desired.RegistryAccess {
	site := desired.RegistryAccess{PlainHTTP: *cmp.Or(a.PlainHTTP, &earlier.PlainHTTP), CA: a.CA, Keychain: a.Keychain}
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
		Observe: r.logEvent,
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
		return problem.WithHints(
			problem.BadInputf("%s %s names its images under %s, so it has no use for an image mirror", b.Name, b.Version, b.Naming.Prefix),
			problem.Hint{To: "apply it without one", Use: "ImageMirror", Value: noMirror})
	case given.Mirror == "" && b.Naming.Prefix == "":
		mirror = c.release.Current().ImageMirror
	}
	c.target.ImageMirror, c.target.ImageRegistry = mirror, desired.RegistryAccess{Mirror: mirror, Prefix: b.Naming.Prefix}.Registry()
	earlier, err := desired.StoredAccess(c.earlierAccess(), c.readShared)
	restated := (len(given.CA) > 0 || given.NoCA) && (given.Keychain != nil || given.NoLogin)
	if err != nil && !restated {
		return problem.WithHints(fmt.Errorf("%w; give both the login and the certificate authorities again", err),
			problem.Hint{To: "give the login", Use: "AuthFile", Value: "FILE or none"},
			problem.Hint{To: "give the certificate authorities", Use: "CAFile", Value: "FILE or none"})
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
