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

// noMirror is the value of ApplyOptions.ImageMirror that takes a host off its mirror.
const noMirror = "none"

// mirror returns the given mirror as HOST/PREFIX, or "".
func (o ApplyOptions) mirror() string {
	if o.ImageMirror == noMirror {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(o.ImageMirror, "oci://"), "/")
}

// withDefaults returns the given settings, with the earlier value for each one that is not set.
func (o ApplyOptions) withDefaults(earlier desired.RegistryAccess) desired.RegistryAccess {
	access := desired.RegistryAccess{PlainHTTP: *cmp.Or(o.PlainHTTP, &earlier.PlainHTTP), CA: o.CA, Keychain: o.Keychain}
	if len(access.CA) == 0 && !o.NoCA {
		access.CA = earlier.CA
	}
	if access.Keychain == nil && !o.NoLogin {
		access.Keychain = earlier.Keychain
	}
	return access
}

// connect gives a location a new registry client, which reads images from mirror if there is one. The location is opened and verified again
// when it is next needed. A setting that is not given is taken from all the releases on the host, because the release being applied is
// unknown until its bundle has been read.
func (r *run) connect(from source, given ApplyOptions, mirror string) error {
	l, isLocation := from.(*location)
	if !isLocation {
		return nil
	}
	var known desired.RegistryAccess
	keychains := []authn.Keychain{authfile.UserKeychain()}
	for _, release := range r.releases {
		access, _ := desired.StoredAccess(release.Current(), r.readShared) // addAccessFiles reports what is damaged.
		known.PlainHTTP, known.CA = known.PlainHTTP || access.PlainHTTP, slices.Concat(known.CA, access.CA)
		if access.Keychain != nil {
			keychains = append(keychains, access.Keychain)
		}
	}
	known.Keychain = authn.NewMultiKeychain(keychains...)
	access := given.withDefaults(known)
	options := registry.Options{PlainHTTP: access.PlainHTTP, CA: access.CA, Keychain: access.Keychain, Observe: r.logEvent}
	if mirror != "" {
		options.ImagesFrom = "oci://" + mirror
	}
	client, err := registry.New(options)
	if err != nil {
		return err
	}
	err = l.Close()
	l.client, l.release = client, nil
	return err
}

// addAccessFiles adds the runtimes' registry settings to the target's files, so that they are applied and rolled back with it.
func (c *change) addAccessFiles(given ApplyOptions) error {
	b, mirror := c.source.bundle, given.mirror()
	switch {
	case mirror+"/" == b.Naming.Prefix:
		mirror = ""
	case mirror != "" && b.Naming.Prefix != "":
		return problem.WithHints(
			problem.BadInputf("%s %s names its images under %s, so it has no use for an image mirror", b.Name, b.Version, b.Naming.Prefix),
			problem.Hint{To: "apply it without one", Use: "ImageMirror", Value: noMirror})
	case given.ImageMirror == "" && b.Naming.Prefix == "":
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
	access := given.withDefaults(earlier)
	access.Mirror, access.Prefix = mirror, b.Naming.Prefix
	files, err := access.Files(b.Images)
	if err != nil {
		return err
	}
	for _, f := range files {
		if f.Yields && c.isTaken(f.Path) {
			continue
		}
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

// isTaken reports whether the target has a file at name already, or the host has one that the release may not replace.
func (c *change) isTaken(name string) bool {
	if c.target.Owns(name) {
		return true
	}
	found, _, err := c.store.Disk.Stat(name)
	isForeign := err != nil || found.Kind != disk.Absent
	return isForeign && !c.release.Current().Owns(name) && len(c.shares(name, nil)) == 0
}

// earlierAccess returns the generation whose registry settings the target inherits, or an empty one. Credentials are never carried over to
// another registry. A release that has not used the registry before inherits from another release that does.
func (c *change) earlierAccess() state.Generation {
	for _, release := range append([]*state.Release{c.release}, c.releases...) {
		if current := release.Current(); current.ImageRegistry != "" && current.ImageRegistry == c.target.ImageRegistry {
			return current
		}
	}
	return state.Generation{}
}
