package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent/userdata"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
)

func newUserdata() *cobra.Command {
	var options userdata.Options
	cmd := newCommand(&cobra.Command{
		Use:   "userdata BUNDLE",
		Short: "Print cloud-init or Ignition that makes a new machine a node",
		Long: `Print cloud-init or Ignition that installs waybill-node by checksum and applies a release on first boot.

BUNDLE is oci://HOST/PREFIX/NAME-bundle@sha256:DIGEST. If the release carries the agent, its checksum
is read from there, and machines download it from that registry. With --agent-sha256, no request
is made. Without the fact node_name, each machine goes by its host name, so one document serves many.

With --token, machines run waybill-node join, and get their certificates and facts from the cluster.`,
		Example: `  # Workers for a cluster that waybill-node init has made
  waybill userdata oci://registry.example.com/k8s/platform-bundle@$DIGEST --key cosign.pub --token $WORKER_TOKEN > worker.yaml

  # Workers that join with kubeadm's bootstrap token, from the site's mirror
  waybill userdata oci://registry.example.com/k8s/platform-bundle@$DIGEST --key cosign.pub \
    --image-mirror registry.example.com/k8s --file /etc/kubernetes/pki/ca.crt=ca.crt \
    --fact api_server=https://api.example.com:6443 --fact bootstrap_token=$TOKEN > worker.yaml

  # For Fedora CoreOS or Flatcar, and a release that does not carry the agent
  waybill userdata $BUNDLE --format ignition --key cosign.pub --agent-url $URL --agent-sha256 $CHECKSUM > worker.ign`,
		Args: cobra.ExactArgs(1),
	})
	flags := cmd.Flags()
	flags.StringVar(&options.Format, "format", "cloud-init", "the `format`: cloud-init or ignition")
	flags.StringVar(&options.AgentURL, "agent-url", "",
		"the `URL` at which machines download waybill-node (default: the bundle's registry)")
	flags.StringVar(&options.AgentSHA256, "agent-sha256", "", "the `checksum` that the download must have (default: the release's)")
	flags.StringArrayVar(&options.KeyFiles, "key", nil,
		"have machines trust the public key in this `file` or env://VARIABLE; repeat for more")
	flags.BoolVar(&options.NoVerify, "no-verify", false,
		"have machines trust the bundle by its digest, without checking a signature")
	flags.StringVar(&options.Group, "group", "", "the node group's `name` (default worker)")
	flags.StringVar(&options.Token, "token", "", "have machines join as workers with this `token` of waybill-node, or env://VARIABLE")
	facts := flags.StringArray("fact", nil, "set a fact as `NAME=VALUE`; repeat for more")
	files := flags.StringArray("file", nil, "copy a file to the machine, for root alone, as `PATH=FILE`; repeat for more")
	flags.StringVar(&options.ImageMirror, "image-mirror", "", "have machines pull a release with no prefix from `HOST/PREFIX`")
	flags.BoolVar(&options.PlainHTTP, "plain-http", false, "let the registry speak plain HTTP")
	flags.StringVar(&options.CAFile, "ca-file", "", "have machines trust the certificate authorities in this PEM `file`")
	flags.StringVar(&options.AuthFile, "auth-file", "",
		"have machines sign in with the logins in this `file`, from docker login or podman login")
	flags.StringArrayVar(&options.AuthFor, "auth-for", nil,
		"also include the login for this `HOST`, beside the bundle's and the mirror's; repeat for more")
	flags.BoolVar(&options.Alongside, "alongside", false, "add the release beside one of another name that the machine's image has")
	cli.Offer(cmd.Command, "format", "cloud-init", "ignition")
	return cmd.run(func(args []string) error {
		var problems problem.List
		options.Bundle, options.Observe = args[0], cmd.client.Observe
		options.Facts, problems = cli.ParseFacts(*facts)
		if flags.Changed("token") && options.Token == "" {
			problems.Add(problem.Errorf("--token", "it is empty").WithFix("run waybill-node token on a control-plane node to get one"))
		}
		for _, file := range *files {
			if path, source, ok := strings.Cut(file, "="); ok {
				options.Files = append(options.Files, userdata.File{Path: path, Source: source})
			} else {
				problems.Add(problem.Errorf("--file", "%q is not PATH=FILE", file).
					WithFix("write it like /etc/kubernetes/pki/ca.crt=./ca.crt"))
			}
		}
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		if problems.Failed() {
			cancel() // The other options are still checked, but no request is made.
		}
		document, err := userdata.Generate(ctx, options)
		if problems.Failed() {
			more, _ := errors.AsType[problem.List](err)
			return append(problems, more...).Err()
		}
		return cmd.write(document, err)
	})
}
