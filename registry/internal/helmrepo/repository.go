package helmrepo

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/transport"
)

// A repository is an entry of Helm's repositories.yaml. One that was never added has only its address.
type repository struct {
	Name       string `yaml:"name"`
	URL        string `yaml:"url"`
	Username   string `yaml:"username"`
	Password   string `yaml:"password"`
	CertFile   string `yaml:"certFile"`
	KeyFile    string `yaml:"keyFile"`
	CAFile     string `yaml:"caFile"`
	SkipVerify bool   `yaml:"insecure_skip_tls_verify"`
	// PassCredentials lets the login go to other hosts that the index names.
	PassCredentials bool `yaml:"pass_credentials_all"`

	address *url.URL
}

func readRepositories(file string) ([]repository, error) {
	content, err := textfile.ReadBytes(file)
	if file == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, problem.BadInputf("reading Helm's repositories: %w", err)
	}
	var parsed struct{ Repositories []repository }
	if yaml.Unmarshal(content, &parsed) != nil {
		// The parser's error may quote a password.
		return nil, problem.BadInputf("%s is not a list of Helm repositories; check it with `helm repo list`", file)
	}
	var repositories []repository
	for _, repo := range parsed.Repositories {
		if address, err := parseURL(repo.URL); err == nil {
			repo.address = address
			repositories = append(repositories, repo.withLoginOf(address))
		}
	}
	return repositories, nil
}

// parseURL returns a URL with no slash at the end of its path.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		// The text is not quoted, since it may hold a token.
		return nil, problem.BadInputf("a remote chart is written oci://HOST/PATH/NAME, https://HOST/REPOSITORY/NAME, " +
			"@REPOSITORY/NAME or https://…/FILE.tgz")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return u, nil
}

// withLoginOf moves the login of a URL, if it has one, into the repository.
func (r repository) withLoginOf(u *url.URL) repository {
	if u.User != nil {
		r.Username = u.User.Username()
		r.Password, _ = u.User.Password()
		u.User = nil
	}
	return r
}

// find returns a chart's URL, and the repository that it is in.
func (c *Client) find(source string) (repository, *url.URL, error) {
	added, err := c.added()
	if err != nil {
		return repository{}, nil, err
	}
	if named, ok := strings.CutPrefix(source, "@"); ok {
		name, chart, _ := strings.Cut(named, "/")
		i := slices.IndexFunc(added, func(repo repository) bool { return repo.Name == name })
		if i < 0 || chart == "" {
			return repository{}, nil, problem.BadInputf("%s is not a chart in a repository that Helm knows; run `helm repo add %s URL`",
				source, name)
		}
		address, err := parseURL(added[i].address.JoinPath(chart).String())
		return added[i], address, cmp.Or(err, checkScheme(added[i].address))
	}
	address, err := parseURL(source)
	if err != nil {
		return repository{}, nil, err
	}
	repo := owner(added, address).withLoginOf(address)
	// The query comes from the added repository, so that a release file need not hold its token.
	address.RawQuery = cmp.Or(address.RawQuery, repo.address.RawQuery)
	return repo, address, checkScheme(address)
}

func checkScheme(u *url.URL) error {
	if u.Scheme != "https" && u.Scheme != "http" {
		return problem.BadInputf("%s needs a plugin of Helm's; download the chart with `helm pull`, and name the .tgz", transport.Redact(u))
	}
	return nil
}

// owner returns the added repository with the longest URL that a chart lies under. Among equal URLs, one with a login is preferred.
func owner(added []repository, chart *url.URL) repository {
	var best *repository
	for _, repo := range added {
		if !sameOrigin(repo.address, chart) || !strings.HasPrefix(chart.Path, repo.address.Path+"/") {
			continue
		}
		if best == nil || cmp.Or(len(repo.address.Path)-len(best.address.Path), len(repo.Username)-len(best.Username)) > 0 {
			best = &repo
		}
	}
	if best == nil {
		dir := path.Dir(cmp.Or(chart.Path, "/"))
		return repository{address: &url.URL{Scheme: chart.Scheme, Host: chart.Host, Path: dir}}
	}
	return *best
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// transportOptions returns the options for a request to u. As in Helm, the login goes
// only to the repository's own scheme, host and port, unless it was added with --pass-credentials.
func (r repository) transportOptions(options transport.Options, u *url.URL) (transport.Options, error) {
	hasLogin, mayPass := r.Username != "", sameOrigin(r.address, u) || r.PassCredentials
	if hasLogin && mayPass {
		options.SendBasic, options.Keychain = true, oneLogin{Username: r.Username, Password: r.Password}
	}
	options.LoginAdvice = func(string) string {
		add := fmt.Sprintf("`helm repo add %s %s --username USER --password-stdin", cmp.Or(r.Name, "NAME"), transport.Redact(r.address))
		if r.Name != "" {
			add += " --force-update"
		}
		if !mayPass {
			return "if the repository's login is meant for this host too, run " + add + " --pass-credentials`"
		}
		return "log in with " + add + "`"
	}
	options.SkipVerify = r.SkipVerify
	if r.CAFile != "" {
		authorities, err := textfile.ReadBytes(r.CAFile)
		options.Roots = transport.CopyRoots(options.Roots)
		if err != nil || !options.Roots.AppendCertsFromPEM(authorities) {
			return options, r.unusable(r.CAFile, cmp.Or(err, errors.New("it holds no PEM certificate")))
		}
	}
	if r.CertFile != "" && r.KeyFile != "" {
		certificate, certErr := textfile.ReadBytes(r.CertFile)
		key, keyErr := textfile.ReadBytes(r.KeyFile)
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return options, r.unusable(r.CertFile, cmp.Or(certErr, keyErr, err))
		}
		options.Certificates = []tls.Certificate{pair}
	}
	return options, nil
}

// unusable does not wrap the cause, or a missing file would read as a missing chart.
func (r repository) unusable(file string, cause error) error {
	return problem.BadInputf("%s, of the Helm repository %s, cannot be used: %s; add it again with `helm repo add --force-update`",
		file, r.Name, cause.Error())
}

// oneLogin is a keychain with the same login for every host.
type oneLogin authn.AuthConfig

func (l oneLogin) Resolve(authn.Resource) (authn.Authenticator, error) {
	return authn.FromConfig(authn.AuthConfig(l)), nil
}
