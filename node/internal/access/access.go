// Package access writes the settings with which containerd, the kubelet and podman reach a site's registry.
//
// Each file but the two for logins is about one registry, so that releases with different registries share a host.
package access

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/problem"
)

const (
	containerdFolder = "/etc/containerd/certs.d"
	podmanFolder     = "/etc/containers"
	kubeletLogins    = "/var/lib/kubelet/config.json"
	podmanLogins     = "/root/.config/containers/auth.json"
	// authorityName leaves ca.crt to the release.
	authorityName = "waybill.crt"
	hostsName     = "hosts.toml"
)

// placePattern allows nothing that needs escaping in TOML or in a path.
var placePattern = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)

// A Site is where a host's images come from. With neither Mirror nor Prefix, they come from upstream.
type Site struct {
	// Mirror is HOST/PREFIX, for images that have their upstream names.
	Mirror string
	// Prefix is the one that the images' names have.
	Prefix    string
	PlainHTTP bool
	CA        []byte
	Keychain  authn.Keychain
}

// A File is one of a runtime's settings.
type File struct {
	Path    string
	Content []byte
	Secret  bool
}

// CheckPlace checks that a mirror or a prefix is written HOST/PREFIX.
func CheckPlace(place string) error {
	if placePattern.MatchString(place) {
		return nil
	}
	// It is not quoted, since it may hold a password.
	return problem.BadInputf("--image-mirror is written HOST/PREFIX, such as registry.example.com:5000/k8s, with a lower-case path; " +
		"--plain-http allows HTTP, and --auth-file gives a login")
}

func (s Site) place() string { return strings.TrimSuffix(cmp.Or(s.Mirror, s.Prefix), "/") }

// Registry returns the host of the mirror or of the prefix, or "".
func (s Site) Registry() string {
	host, _, _ := strings.Cut(s.place(), "/")
	return host
}

// Files returns the settings for a release's images.
func (s Site) Files(images []bundle.Image) (files []File, err error) {
	registry := s.Registry()
	if registry == "" || (s.Mirror == "" && len(s.CA) == 0 && s.Keychain == nil) {
		return nil, nil
	}
	if err := CheckPlace(s.place()); err != nil {
		return nil, err
	}
	if len(s.CA) > 0 {
		files = append(files,
			File{Path: path.Join(containerdFolder, registry, authorityName), Content: s.CA},
			File{Path: path.Join(podmanFolder, "certs.d", registry, authorityName), Content: s.CA})
	}
	// The kubelet picks a login by the image's name, whichever host containerd then asks.
	named := []string{registry}
	if s.Mirror != "" {
		named = upstreams(images)
		for _, upstream := range named {
			files = append(files, s.containerdHosts(upstream), s.podmanRegistry(upstream))
		}
	}
	login, err := s.login(s.place())
	if err != nil || login.Username+login.Password == "" {
		return files, err
	}
	return append(files, logins(kubeletLogins, login, named...), logins(podmanLogins, login, registry)), nil
}

func upstreams(images []bundle.Image) (hosts []string) {
	for _, image := range images {
		if host, _, _ := strings.Cut(image.Source, "/"); placePattern.MatchString(host) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// mirrored returns the mirror's host, and the path under which it holds an upstream registry.
func (s Site) mirrored(upstream string) (host, prefix string) {
	host, prefix, _ = strings.Cut(s.Mirror, "/")
	return host, path.Join(prefix, bundle.PathLayout.Path(upstream+"/"))
}

// containerdHosts names the mirror as the server too. Upstream would be the fallback otherwise, and be sent the mirror's login.
func (s Site) containerdHosts(upstream string) File {
	host, prefix := s.mirrored(upstream)
	settings := "override_path = true\n"
	if len(s.CA) > 0 {
		settings += fmt.Sprintf("ca = %q\n", path.Join(containerdFolder, host, authorityName))
	}
	secure := "https://" + host + "/v2/" + prefix
	server := secure
	if s.PlainHTTP {
		server = "http://" + host + "/v2/" + prefix
	}
	text := fmt.Sprintf("server = %q\n%s\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n%[2]s", server, settings, secure)
	return File{Path: path.Join(containerdFolder, upstream, hostsName), Content: []byte(text)}
}

func (s Site) podmanRegistry(upstream string) File {
	host, prefix := s.mirrored(upstream)
	text := fmt.Sprintf("[[registry]]\nprefix = %q\nlocation = %q\ninsecure = %t\n", upstream, host+"/"+prefix, s.PlainHTTP)
	return File{Path: path.Join(podmanFolder, "registries.conf.d", "60-mirror-"+strings.ReplaceAll(upstream, ":", "-")+".conf"), Content: []byte(text)}
}

// login returns the user and password for HOST/PREFIX, which are empty if it has none.
func (s Site) login(place string) (login authn.AuthConfig, err error) {
	if s.Keychain == nil {
		return login, nil
	}
	host, prefix, _ := strings.Cut(place, "/")
	registry, err := name.NewRegistry(host)
	if err != nil {
		return login, problem.BadInputf("%s: %w", host, err)
	}
	authenticator, err := s.Keychain.Resolve(registry.Repo(prefix))
	if err != nil {
		return login, err
	}
	config, err := authenticator.Authorization()
	if err != nil {
		return login, err
	}
	if config.IdentityToken != "" && config.Password == "" {
		return login, problem.BadInputf("the login for %s is an identity token, which the kubelet cannot use; log in with a user and a password", place)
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
