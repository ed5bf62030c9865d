package userdata

import (
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/waybill-dev/waybill/agent/internal/invitation"
	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

const maxFileSize = 1 << 20

var (
	bundlePattern   = regexp.MustCompile(`^oci://[\w.:\[\]-]+(/[\w.-]+)+(:[\w.-]+)?@sha256:[0-9a-f]{64}$`)
	mirrorPattern   = regexp.MustCompile(`^(oci://)?[\w.:\[\]-]+(/[a-z0-9._-]+)*/?$`)
	checksumPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// inputs holds the options together with the content of the files that they name.
type inputs struct {
	Options
	CA     []byte // exported for the script's template
	logins []byte
	keys   [][]byte
	// verifiers holds the keys, parsed.
	verifiers []signature.Verifier
	Agents    []download // exported for the script's template
	extra     []file
}

func readInputs(options Options) (inputs, error) {
	in := inputs{Options: options}
	in.AgentSHA256, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(in.AgentSHA256)), "sha256:"), " ")
	if in.NoVerify == (len(in.KeyFiles) > 0) {
		return in, problem.WithHints(problem.BadInputf("a machine must either trust a key or skip verification, and not both"),
			problem.Hint{To: "trust a key", Use: "KeyFiles", Value: "cosign.pub"},
			problem.Hint{To: "trust the bundle by its digest alone", Use: "NoVerify"})
	}
	var err error
	if in.Token, err = readToken(options); err != nil {
		return in, err
	}
	for _, reference := range in.KeyFiles {
		text, err := textfile.ReadKey(reference)
		if err != nil {
			return in, err
		}
		verifiers, err := signature.ParseKeys(reference, text)
		if err != nil {
			return in, err
		}
		in.keys = append(in.keys, text)
		for _, verifier := range verifiers {
			in.verifiers = append(in.verifiers, verifier)
		}
	}
	var problems, caProblems, loginProblems problem.List
	for _, f := range in.Files {
		content, err := readSmallFile(f.Source)
		if err != nil {
			problems.Add(problem.Errorf("", "reading the file for %s: %v", f.Path, err).
				WithHint(problem.Hint{To: "copy another file", Use: "Files", Value: "PATH=FILE"}))
		}
		in.extra = append(in.extra, file{f.Path, 0o600, content})
	}
	if in.CAFile != "" {
		in.CA, caProblems = textfile.ReadCertificates(in.CAFile)
	}
	if in.AuthFile != "" {
		in.logins, loginProblems = readLogins(options)
	}
	return in, slices.Concat(problems, caProblems, loginProblems).Err()
}

// readToken returns the text of the join token, or "" if there is none.
func readToken(o Options) (string, error) {
	text := o.Token
	if text == "" {
		return "", nil
	}
	if variable, ok := strings.CutPrefix(text, "env://"); ok {
		if text = os.Getenv(variable); text == "" {
			return "", problem.BadInputf("the variable that should hold the token is empty or not set")
		}
	}
	token, err := invitation.ParseToken(text)
	if err != nil {
		return "", problem.BadInputf("%w", err)
	}
	if token.IsForControlPlane() || o.Group == "control-plane" {
		return "", problem.WithHints(
			problem.BadInputf("only workers can join this way, since user data is not secret, and a token for the control plane "+
				"unlocks the cluster's keys"),
			problem.Hint{To: "get a token for workers, on a control-plane node", Use: "Agent.Token"})
	}
	return token.Text(), nil
}

// readLogins returns an auth file with only the logins for the bundle's registry, the mirror and AuthFor.
func readLogins(o Options) ([]byte, problem.List) {
	all, problems := authfile.Read(o.AuthFile)
	registries, needed := append([]string{o.Bundle, o.ImageMirror}, o.AuthFor...), authfile.Logins{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		host := authfile.Host(name)
		if slices.ContainsFunc(registries, func(registry string) bool { return authfile.Host(registry) == host }) {
			needed[name] = all[name]
			continue
		}
		o.Observe.Send(problem.Warnf(o.AuthFile, "its login for %s is left out, since user data is not secret", name).
			WithHint(problem.Hint{To: "include it if the release's images come from there", Use: "AuthFor", Value: host}))
	}
	if len(needed) == 0 && !problems.Failed() {
		problems.Add(problem.Errorf(o.AuthFile, "it has no login for the bundle's registry or the mirror").
			WithFix("leave the auth file out if the machine needs none").
			WithHint(problem.Hint{To: "name the registry of the release's images", Use: "AuthFor", Value: "HOST"}))
	}
	return needed.Encode(), problems
}

func readSmallFile(name string) ([]byte, error) {
	f, err := textfile.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFileSize>>20)
	}
	return content, err
}

// check reports the options that are malformed. No message quotes a URL or a fact's value, since either may hold a password.
func (o Options) check() (problems problem.List) {
	if !bundlePattern.MatchString(o.Bundle) {
		problems.Add(problem.Errorf("", "a new machine takes its bundle from a registry, by digest").
			WithFix("write oci://HOST/PREFIX/NAME-bundle@sha256:DIGEST").
			WithHint(problem.Hint{To: "see the digest", Use: "Inspect", Value: "BUNDLE"}))
	}
	u, err := url.Parse(o.AgentURL)
	isURL := err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http") && isLine(o.AgentURL)
	if !isURL && o.AgentURL+o.AgentSHA256 != "" {
		problems.Add(problem.Errorf("", "the agent's URL is not an http or https URL").
			WithHint(problem.Hint{To: "say where machines can download the agent", Use: "AgentURL", Value: "URL"}))
	}
	if o.AgentSHA256 != "" && !checksumPattern.MatchString(o.AgentSHA256) {
		problems.Add(problem.Errorf("", "the agent's checksum is not 64 hexadecimal digits").
			WithHint(problem.Hint{To: "give the checksum that sha256sum prints for the agent", Use: "AgentSHA256", Value: "CHECKSUM"}))
	}
	if o.ImageMirror != "" && !mirrorPattern.MatchString(o.ImageMirror) {
		problems.Add(problem.Errorf("", "the image mirror is not HOST/PREFIX").
			WithHint(problem.Hint{To: "name a mirror", Use: "ImageMirror", Value: "registry.example.com:5000/k8s"}))
	}
	for name, value := range o.Facts {
		hint := problem.Hint{To: "give it another value", Use: "Facts", Value: "NAME=VALUE"}
		if !isLine(name) || !isLine(value) {
			problems.Add(problem.Errorf("", "the fact %q is not one line of UTF-8 text", name).WithHint(hint))
		} else if name == "node_name" && value == "" {
			problems.Add(problem.Errorf("", "the fact node_name is empty").
				WithFix("leave it out, so that each machine uses its host name").WithHint(hint))
		}
	}
	return problems.Unique()
}

func isLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp)
	})
}
