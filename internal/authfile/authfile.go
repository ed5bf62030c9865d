// Package authfile reads registry logins: those that a host is given, as `podman login --authfile`
// writes them, and those that Docker, Podman and Helm keep for the user.
package authfile

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	dockerconfig "github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
)

const (
	maxSize = 1 << 20
	// tokenUser is the user of `az acr login`, whose identity token is also taken as a password.
	tokenUser = "00000000-0000-0000-0000-000000000000"
)

// Logins holds logins by their registry's host, or by HOST/NAMESPACE.
type Logins map[string]authn.AuthConfig

// Read returns a file's logins, of which there must be at least one. No problem quotes a password.
func Read(file string) (Logins, problem.List) {
	const fix = "write it with `podman login --authfile FILE HOST`"
	text, problems := textfile.ReadFile(file, maxSize)
	if problems.Failed() {
		return nil, problems
	}
	config, err := dockerconfig.LoadFromReader(strings.NewReader(text))
	if err != nil {
		return nil, problem.List{unreadable(file, text).WithFix(fix)}
	}
	found, keys := Logins{}, map[string]string{}
	for key, entry := range config.AuthConfigs {
		scope, login := scopeOf(key), loginOf(entry)
		if login.Username+login.Password+login.IdentityToken == "" {
			continue
		}
		if login.Username == tokenUser && login.Password == "" {
			login.Password = login.IdentityToken // the kubelet knows only passwords
		}
		if other, ok := found[scope]; ok && other != login {
			return nil, problem.List{problem.Errorf(file, "it has different logins for %s and %s, which are one registry",
				min(key, keys[scope]), max(key, keys[scope])).WithFix("keep one")}
		}
		found[scope], keys[scope] = login, key
	}
	if len(found) == 0 {
		return nil, problem.List{
			problem.Errorf(file, "it holds no user and password, and the runtimes cannot use a credential helper").WithFix(fix),
		}
	}
	return found, nil
}

// unreadable says why Docker's parser refused text. It does not use the parser's message, which may quote a password.
func unreadable(file, text string) problem.Problem {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(any))); ok {
		return problem.Errorf(problem.At(file, 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n")),
			"it is not in the format of Docker's config.json: this line is not valid JSON, which has no comments or trailing commas")
	}
	return problem.Errorf(file, "it is not in the format of Docker's config.json, in which each auth is USER:PASSWORD in base64")
}

func loginOf(entry types.AuthConfig) authn.AuthConfig {
	return authn.AuthConfig{
		Username: entry.Username, Password: entry.Password, IdentityToken: entry.IdentityToken, RegistryToken: entry.RegistryToken,
	}
}

// Host returns the host, as Logins spells it, of a registry, a URL or an oci:// location.
func Host(scope string) string {
	if _, rest, hasScheme := strings.Cut(scope, "://"); hasScheme {
		scope = rest
	}
	host, _, _ := strings.Cut(scope, "/")
	if host == "docker.io" || host == "registry-1.docker.io" {
		return name.DefaultRegistry
	}
	return host
}

// scopeOf returns the key in Logins for one in a file. The path of a URL, as in https://HOST/v1/, is no namespace.
func scopeOf(key string) string {
	_, namespace, _ := strings.Cut(key, "/")
	if strings.Contains(key, "://") || namespace == "v1/" || namespace == "v2/" {
		namespace = ""
	}
	return path.Join(Host(key), namespace)
}

// Resolve implements authn.Keychain. It takes the login of the longest namespace that holds
// the target, as Podman does, or else the host's only login, as Docker does.
func (l Logins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if login, found := l.nearest(target); found {
		return authn.FromConfig(login), nil
	}
	var logins []authn.AuthConfig
	for scope, login := range l {
		if Host(scope) == Host(target.RegistryStr()) {
			logins = append(logins, login)
		}
	}
	if len(slices.Compact(logins)) != 1 {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(logins[0]), nil
}

func (l Logins) nearest(target authn.Resource) (authn.AuthConfig, bool) {
	_, repository, _ := strings.Cut(target.String(), "/")
	for scope := path.Join(Host(target.RegistryStr()), repository); scope != "." && scope != "/"; scope = path.Dir(scope) {
		if login, found := l[scope]; found {
			return login, true
		}
	}
	return authn.AuthConfig{}, false
}

// Encode returns a file with these logins, and nothing else of the one that they came from.
func (l Logins) Encode() []byte {
	type entry struct {
		Auth          string `json:"auth"`
		IdentityToken string `json:"identitytoken,omitempty"`
	}
	entries := map[string]entry{}
	for scope, login := range l {
		entries[scope] = entry{base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password)), login.IdentityToken}
	}
	content, _ := json.MarshalIndent(map[string]map[string]entry{"auths": entries}, "", "  ") // Strings always encode.
	return append(content, '\n')
}
