package command

import (
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/cmd/waybill/internal/userdata"
	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

const (
	maxUserdataFile = 1 << 20
	// novaLimit is what OpenStack takes as user data: 65535 bytes in base64.
	novaLimit = 65535 / 4 * 3
)

// userdataFlags are those that name files, or that must be parsed.
type userdataFlags struct {
	keys, facts, files, authFor []string
	caFile, authFile            string
}

func newUserdata() *cobra.Command {
	var (
		options  userdata.Options
		given    userdataFlags
		format   string
		noVerify bool
	)
	cmd := &cobra.Command{
		Use:   "userdata BUNDLE",
		Short: "Print cloud-init or Ignition that makes a new machine a node",
		Long: `Print cloud-init or Ignition that installs waybill-node by checksum and applies a release on first boot.

BUNDLE is oci://HOST/PREFIX/NAME-bundle@sha256:DIGEST. No request is made. Without the fact
node_name, each machine goes by its host name, so one document serves many.`,
		Example: `  # Workers that join by token, from the site's mirror
  waybill userdata oci://registry.example.com/k8s/platform-bundle@$DIGEST --key cosign.pub \
    --agent-url https://files.example.com/waybill-node --agent-sha256 $CHECKSUM \
    --image-mirror registry.example.com/k8s --file /etc/kubernetes/pki/ca.crt=ca.crt \
    --fact api_server=https://api.example.com:6443 --fact bootstrap_token=$TOKEN > worker.yaml

  # For Fedora CoreOS or Flatcar
  waybill userdata $BUNDLE --format ignition --key cosign.pub --agent-url $URL --agent-sha256 $CHECKSUM > worker.ign`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			write, ok := map[string]func(userdata.Options) ([]byte, error){"cloud-init": userdata.CloudInit, "ignition": userdata.Ignition}[format]
			if !ok {
				return problem.BadInputf("--format is cloud-init or ignition, not %q", format)
			}
			if noVerify == (len(given.keys) > 0) {
				return problem.BadInputf("pass either --key cosign.pub, or --no-verify to trust the bundle by its digest alone")
			}
			options.Bundle = args[0]
			// The line that sha256sum prints will do, too.
			options.AgentSHA256, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(options.AgentSHA256)), "sha256:"), " ")
			if err := given.addTo(&options, cmd.ErrOrStderr()); err != nil {
				return err
			}
			document, err := write(options)
			if err != nil {
				return err
			}
			if len(document) > novaLimit {
				fmt.Fprintln(cmd.ErrOrStderr(), problem.Warnf("", "the document has %d bytes, and OpenStack takes %d", len(document), novaLimit).
					WithFix("leave out large files"))
			}
			_, err = cmd.OutOrStdout().Write(document)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "cloud-init", "the `format`: cloud-init or ignition")
	flags.StringVar(&options.AgentURL, "agent-url", "", "the `URL` at which machines download waybill-node")
	flags.StringVar(&options.AgentSHA256, "agent-sha256", "", "the `checksum` that the download must have")
	flags.StringArrayVar(&given.keys, "key", nil, "have machines trust the public key in this `file` or env://VARIABLE; repeat for more")
	flags.BoolVar(&noVerify, "no-verify", false, "have machines trust the bundle by its digest, without checking a signature")
	flags.StringVar(&options.Group, "group", "", "the node group's `name` (default worker)")
	flags.StringArrayVar(&given.facts, "fact", nil, "set a fact as `NAME=VALUE`; repeat for more")
	flags.StringArrayVar(&given.files, "file", nil, "copy a file to the machine, for root alone, as `PATH=FILE`; repeat for more")
	flags.StringVar(&options.ImageMirror, "image-mirror", "", "have machines pull a release with no prefix from `HOST/PREFIX`")
	flags.BoolVar(&options.PlainHTTP, "plain-http", false, "let the registry speak plain HTTP")
	flags.StringVar(&given.caFile, "ca-file", "", "have machines trust the certificate authorities in this PEM `file`")
	flags.StringVar(&given.authFile, "auth-file", "", "have machines sign in with the logins in this `file`, from docker login or podman login")
	flags.StringArrayVar(&given.authFor, "auth-for", nil, "also include the login for this `HOST`, beside the bundle's and the mirror's; repeat for more")
	flags.BoolVar(&options.Alongside, "alongside", false, "add the release beside one of another name that the machine's image has")
	cli.Offer(cmd, "format", "cloud-init", "ignition")
	return cmd
}

func (f userdataFlags) addTo(options *userdata.Options, log io.Writer) error {
	for _, reference := range f.keys {
		text, err := textfile.ReadKey(reference)
		if err == nil {
			_, err = signature.ParseKeys(reference, text)
		}
		if err != nil {
			return err
		}
		options.Keys = append(options.Keys, text)
	}
	facts, problems := cli.ParseFacts(f.facts)
	options.Facts = facts
	if name, given := facts["node_name"]; given && name == "" {
		problems.Add(problem.Errorf("--fact", "node_name is empty").WithFix("leave it out, and each machine goes by its host name"))
	}
	for _, file := range f.files {
		path, source, ok := strings.Cut(file, "=")
		content, err := readSmallFile(source)
		if options.Files = append(options.Files, userdata.File{Path: path, Mode: 0o600, Content: content}); !ok {
			problems.Add(problem.Errorf("--file", "%q is not PATH=FILE", file).WithFix("write it like /etc/kubernetes/pki/ca.crt=./ca.crt"))
		} else if err != nil {
			problems.Add(problem.Errorf("--file", "%v", err))
		}
	}
	if f.caFile != "" {
		text, unread := textfile.ReadFile(f.caFile, maxUserdataFile)
		// Only certificates go to the machine, should the file hold a private key too.
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				options.CA = append(options.CA, pem.EncodeToMemory(block)...)
			}
		}
		if problems.Add(unread...); !unread.Failed() && options.CA == nil {
			problems.Add(problem.Errorf(f.caFile, "it holds no PEM certificate").WithFix("`openssl x509 -inform der` converts a binary one"))
		}
	}
	if f.authFile != "" {
		logins, unread := authfile.Read(f.authFile)
		problems.Add(unread...)
		logins = f.neededLogins(logins, options, log)
		options.Logins = logins.Encode()
		if len(logins) == 0 && !unread.Failed() {
			problems.Add(problem.Errorf(f.authFile, "it has no login for the bundle's registry or the mirror").
				WithFix("name the registry of the release's images with --auth-for HOST, or leave --auth-file out"))
		}
	}
	return problems.Err()
}

// neededLogins returns the logins for the bundle's registry, the mirror and each --auth-for.
func (f userdataFlags) neededLogins(all authfile.Logins, options *userdata.Options, log io.Writer) authfile.Logins {
	registries, needed := append([]string{options.Bundle, options.ImageMirror}, f.authFor...), authfile.Logins{}
	for _, place := range slices.Sorted(maps.Keys(all)) {
		host := authfile.Host(place)
		if slices.ContainsFunc(registries, func(registry string) bool { return authfile.Host(registry) == host }) {
			needed[place] = all[place]
			continue
		}
		fmt.Fprintln(log, problem.Warnf(f.authFile, "its login for %s is left out, since user data is not secret", place).
			WithFix("if the release's images come from there, pass --auth-for %s", host))
	}
	return needed
}

func readSmallFile(name string) ([]byte, error) {
	f, err := textfile.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxUserdataFile+1))
	if len(content) > maxUserdataFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxUserdataFile>>20)
	}
	return content, err
}
