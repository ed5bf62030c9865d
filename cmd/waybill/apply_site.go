package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
)

// siteFlags are the flags of every command that takes a release to a cluster.
type siteFlags struct {
	site  cluster.Site
	facts []string
}

func (f *siteFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.facts, "fact", nil, "set a fact of this cluster, as `NAME=VALUE` (may repeat; waybill inspect lists them)")
	flags.StringVar(&f.site.ImagePrefix, "image-prefix", "",
		"pull images from the `HOST/PREFIX` that the release was mirrored to; digests are kept")
	flags.StringArrayVar(&f.site.ImagePullSecrets, "image-pull-secret", nil,
		"add the pull secret with this `name` to every pod (may repeat)")
}

func (f *siteFlags) parse() (cluster.Site, error) {
	site := f.site
	facts, problems := cli.ParseFacts(f.facts)
	for name, value := range facts {
		// A value from a file that was saved on Windows keeps its carriage return.
		facts[name] = strings.TrimSpace(value)
	}
	site.Facts = facts
	return site, problems.Err()
}
