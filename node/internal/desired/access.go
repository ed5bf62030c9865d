package desired

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

const (
	containerdFolder = "/etc/containerd/certs.d"
	podmanFolder     = "/etc/containers"
	kubeletLogins    = "/var/lib/kubelet/config.json"
	podmanLogins     = "/root/.config/containers/auth.json"
	// authorityName is not ca.crt, so that a release can still write a file of that name.
	authorityName = "waybill.crt"
	hostsName     = "hosts.toml"
)

// RegistryAccess says where a host's images come from. If neither Mirror nor Prefix is set, they come from their upstream registries.
type RegistryAccess struct {
	// Mirror is HOST/PREFIX, for images that have their upstream names.
	Mirror string
	// Prefix is the image prefix that the release was built with.
	Prefix    string
	PlainHTTP bool
	CA        []byte
	Keychain  authn.Keychain
}

// A File is a configuration file of containerd, the kubelet or podman.
type File struct {
	Path    string
	Content []byte
	Secret  bool
	// Yields marks a file that is left out if the release or the host has its own at that path.
	Yields bool
}

// CheckLocation checks that a mirror or a prefix is written HOST/PREFIX.
func CheckLocation(location string) error {
	if artifact.IsPrefix(location) {
		return nil
	}
	// It is not quoted, since it may hold a password.
	return problem.WithHints(problem.BadInputf("an image mirror is written HOST/PREFIX, with a lower-case path and no scheme or login"),
		problem.Hint{To: "name a mirror", Use: "ImageMirror", Value: "registry.example.com:5000/k8s"},
		problem.Hint{To: "allow HTTP", Use: "PlainHTTP"},
		problem.Hint{To: "give a login", Use: "AuthFile", Value: "FILE"})
}

func (a RegistryAccess) location() string { return strings.TrimSuffix(cmp.Or(a.Mirror, a.Prefix), "/") }

// Registry returns the host of the mirror or of the prefix, or "".
func (a RegistryAccess) Registry() string {
	host, _, _ := strings.Cut(a.location(), "/")
	return host
}

// Files returns the configuration files for a release's images. Except for the two that hold credentials, each file concerns one registry,
// so that releases with different registries can share a host.
func (a RegistryAccess) Files(images []bundle.Image) (files []File, err error) {
	registry := a.Registry()
	if registry == "" || (a.Mirror == "" && len(a.CA) == 0 && a.Keychain == nil) {
		return nil, nil
	}
	if err := CheckLocation(a.location()); err != nil {
		return nil, err
	}
	if len(a.CA) > 0 {
		files = append(files,
			File{Path: path.Join(containerdFolder, registry, authorityName), Content: a.CA},
			File{Path: path.Join(podmanFolder, "certs.d", registry, authorityName), Content: a.CA})
	}
	// The kubelet chooses credentials by the image's name, regardless of the host that containerd then contacts.
	named := []string{registry}
	if a.Mirror != "" {
		named = upstreams(images)
		for _, upstream := range named {
			host, prefix := a.mirrored(upstream)
			files = append(files, a.containerdHosts(upstream, host, prefix), a.podmanRegistry(upstream))
		}
		// The cluster's objects may have been given the mirror as their image prefix, and containerd would then insist on HTTPS.
		if a.PlainHTTP && !slices.Contains(named, registry) {
			own := a.containerdHosts(registry, registry, "")
			own.Yields = true
			files = append(files, own)
		}
	}
	login, err := a.login(a.location())
	if err != nil || login.Username+login.Password == "" {
		return files, err
	}
	return append(files, logins(kubeletLogins, login, named...), logins(podmanLogins, login, registry)), nil
}

func upstreams(images []bundle.Image) (hosts []string) {
	for _, image := range images {
		if host, _, _ := strings.Cut(image.Source, "/"); artifact.IsPrefix(host) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// mirrored returns the mirror's host, and the path under which it holds an upstream registry.
func (a RegistryAccess) mirrored(upstream string) (host, prefix string) {
	host, prefix, _ = strings.Cut(a.Mirror, "/")
	return host, path.Join(prefix, bundle.PathLayout.Path(upstream+"/"))
}

// containerdHosts sets the mirror as the server too. Otherwise containerd would fall back to the upstream registry, and send it the
// mirror's credentials.
func (a RegistryAccess) containerdHosts(upstream, host, prefix string) File {
	settings := "override_path = true\n"
	if len(a.CA) > 0 {
		settings += fmt.Sprintf("ca = %q\n", path.Join(containerdFolder, host, authorityName))
	}
	secure := "https://" + path.Join(host, "v2", prefix)
	server := secure
	if a.PlainHTTP {
		server = "http://" + path.Join(host, "v2", prefix)
	}
	text := fmt.Sprintf("server = %q\n%s\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n%[2]s", server, settings, secure)
	return File{Path: path.Join(containerdFolder, upstream, hostsName), Content: []byte(text)}
}

func (a RegistryAccess) podmanRegistry(upstream string) File {
	host, prefix := a.mirrored(upstream)
	text := fmt.Sprintf("[[registry]]\nprefix = %q\nlocation = %q\ninsecure = %t\n", upstream, host+"/"+prefix, a.PlainHTTP)
	file := "60-mirror-" + strings.ReplaceAll(upstream, ":", "-") + ".conf"
	return File{Path: path.Join(podmanFolder, "registries.conf.d", file), Content: []byte(text)}
}

// login returns the user and password for HOST/PREFIX, which are empty if it has none.
func (a RegistryAccess) login(location string) (login authn.AuthConfig, err error) {
	if a.Keychain == nil {
		return login, nil
	}
	host, prefix, _ := strings.Cut(location, "/")
	registry, err := name.NewRegistry(host)
	if err != nil {
		return login, problem.BadInputf("%s: %w", host, err)
	}
	authenticator, err := a.Keychain.Resolve(registry.Repo(prefix))
	if err != nil {
		return login, err
	}
	config, err := authenticator.Authorization()
	if err != nil {
		return login, err
	}
	if config.IdentityToken != "" && config.Password == "" {
		return login, problem.BadInputf("the login for %s is an identity token, which the kubelet cannot use; "+
			"log in with a user and a password", location)
	}
	return *config, nil
}

func logins(file string, login authn.AuthConfig, hosts ...string) File {
	byHost := authfile.Logins{}
	for _, host := range hosts {
		byHost[host] = login
	}
	return File{Path: file, Content: byHost.Encode(), Secret: true}
}

// A Reader returns the stored content of a generation's file.
type Reader func(state.File) ([]byte, error)

// StoredAccess recovers the settings that a generation's files were made from, except the prefix. If it fails, it still returns those that
// it could read.
func StoredAccess(g state.Generation, read Reader) (RegistryAccess, error) {
	access := RegistryAccess{Mirror: g.ImageMirror}
	var errs error
	for _, file := range g.Files {
		if file.Component != state.AccessComponent {
			continue
		}
		content, err := read(file)
		switch {
		case err != nil:
		case path.Base(file.Path) == authorityName:
			access.CA = content
		case path.Base(file.Path) == hostsName:
			access.PlainHTTP = bytes.HasPrefix(content, []byte(`server = "http://`))
		case file.Path == podmanLogins:
			access.Keychain, err = storedLogin(content, g.ImageRegistry)
		}
		errs = errors.Join(errs, err)
	}
	return access, errs
}

func storedLogin(content []byte, registry string) (authn.Keychain, error) {
	var file struct{ Auths map[string]authn.AuthConfig }
	if json.Unmarshal(content, &file) != nil {
		return nil, fmt.Errorf("the stored copy of %s holds no logins", podmanLogins)
	}
	return authfile.Logins{authfile.Host(registry): file.Auths[registry]}, nil
}

// Parts holds what one generation needs of a shared file. A credentials file has one part for each host. Any other file is a single part,
// whose name is empty.
type Parts map[string]json.RawMessage

// HoldsLogins reports whether name is one of the credentials files.
func HoldsLogins(name string) bool { return name == kubeletLogins || name == podmanLogins }

// PartsOf returns the parts that a generation needs of one of its files, which may also hold those of other releases.
func PartsOf(g state.Generation, file state.File, read Reader) (Parts, error) {
	if !HoldsLogins(file.Path) {
		return Parts{"": json.RawMessage(file.Digest + file.Target)}, nil
	}
	content, err := read(file)
	if err != nil {
		return nil, err
	}
	var stored struct{ Auths Parts }
	if json.Unmarshal(content, &stored) != nil {
		return nil, fmt.Errorf("the stored copy of %s holds no logins", file.Path)
	}
	parts := Parts{}
	for host, login := range stored.Auths {
		needed := host == g.ImageRegistry
		if file.Path == kubeletLogins && g.ImageMirror != "" {
			needed = g.Owns(path.Join(containerdFolder, host, hostsName))
		}
		// The registry is unknown where an old generation's bundle is damaged.
		if needed || g.ImageRegistry == "" {
			parts[host] = login
		}
	}
	return parts, nil
}

// EncodeLogins returns the file of logins that has these parts.
func (p Parts) EncodeLogins() ([]byte, error) {
	content, err := json.MarshalIndent(map[string]Parts{"auths": p}, "", "  ")
	return append(content, '\n'), err
}
