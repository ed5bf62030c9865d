package authfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/waybill-dev/waybill/internal/textfile"
)

// UserKeychain returns the logins of `docker login` and `podman login`, after those in the files given as first.
// A login for a repository's namespace wins over one for its host. Among equals, the first file wins.
func UserKeychain(first ...string) authn.Keychain {
	home, _ := os.UserHomeDir() // without one, its files are not found
	podmanFile := fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid())
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		podmanFile = filepath.Join(dir, "containers", "auth.json")
	}
	dockerFile := under(cmp.Or(os.Getenv("DOCKER_CONFIG"), under(home, ".docker")), "config.json")
	return &keychain{dockerFile: dockerFile, hosts: map[string]*hostLogins{}, files: append(first,
		os.Getenv("REGISTRY_AUTH_FILE"), dockerFile, podmanFile,
		under(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), under(home, ".config")), "containers/auth.json"),
	)}
}

// HelmRegistryFile returns where `helm registry login` keeps its logins.
func HelmRegistryFile() string {
	return cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), under(helmFolder(), "registry/config.json"))
}

// HelmRepositoriesFile returns where `helm repo add` keeps its repositories.
func HelmRepositoriesFile() string {
	return cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), under(helmFolder(), "repositories.yaml"))
}

func helmFolder() string {
	home, _ := os.UserHomeDir() // as above
	system := under(home, ".config")
	switch runtime.GOOS {
	case "darwin":
		system = under(home, "Library/Preferences")
	case "windows":
		system = os.Getenv("APPDATA")
	}
	return cmp.Or(os.Getenv("HELM_CONFIG_HOME"), under(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), system), "helm"))
}

// under is filepath.Join, but returns "" if dir is unknown.
func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

type keychain struct {
	files      []string
	dockerFile string

	mu    sync.Mutex
	hosts map[string]*hostLogins
}

// hostLogins are kept for a while, since a credential helper is a program that takes long to ask.
type hostLogins struct {
	read time.Time
	// all holds those of every file, and docker those of Docker's, which takes a namespace's login for the whole host.
	all, docker Logins
}

// Resolve implements authn.Keychain.
func (k *keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	logins, err := k.loginsOf(Host(target.RegistryStr()))
	if err != nil {
		return nil, err
	}
	if login, found := logins.all.nearest(target); found {
		return authn.FromConfig(login), nil
	}
	return logins.docker.Resolve(target)
}

func (k *keychain) loginsOf(host string) (*hostLogins, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if known := k.hosts[host]; known != nil && time.Since(known.read) < time.Minute {
		return known, nil
	}
	logins := &hostLogins{read: time.Now(), all: Logins{}}
	for _, file := range k.files {
		_, hasLogin := logins.all[host]
		found, err := readHost(file, host, !hasLogin)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if file == k.dockerFile {
			logins.docker = found
		}
		for scope, login := range found {
			logins.all[scope] = cmp.Or(logins.all[scope], login)
		}
	}
	k.hosts[host] = logins
	return logins, nil
}

// readHost returns a file's logins for a host's namespaces, and with withHost that for the host itself, which may run a credential helper.
func readHost(file, host string, withHost bool) (Logins, error) {
	content, err := textfile.ReadBytes(file)
	if file == "" || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, problems := textfile.Decode(file, content)
	if problems.Failed() {
		return nil, errors.New("it is not UTF-8 text")
	}
	config := configfile.New(file)
	if config.LoadFromReader(strings.NewReader(text)) != nil {
		// The parser's error may quote a password.
		return nil, errors.New("it is not in the format of Docker's config.json")
	}
	found := Logins{}
	for key, entry := range config.AuthConfigs {
		scope, login := scopeOf(key), loginOf(entry)
		if Host(key) == host && login != (authn.AuthConfig{}) {
			found[scope] = login
		}
		if strings.Contains(scope, "/") {
			delete(config.AuthConfigs, key) // or the look-up below would take it for the host's
		}
	}
	if !withHost {
		return found, nil
	}
	key := host
	if host == name.DefaultRegistry {
		key = authn.DefaultAuthKey
	}
	entry, err := config.GetAuthConfig(key)
	if login := loginOf(entry); login != (authn.AuthConfig{}) {
		found[host] = login
	}
	return found, err
}
