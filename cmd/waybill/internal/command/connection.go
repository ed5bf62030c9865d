package command

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
)

// connectionFlags are the flags of every command that may reach a registry.
type connectionFlags struct {
	options registry.Options
	// notices returns where long waits are reported. It is set by addTo.
	notices func() io.Writer
	// progress, if set, shows the progress of a mirror or a verification.
	progress func(registry.Progress)
}

func (f *connectionFlags) addTo(cmd *cobra.Command) {
	f.notices = cmd.ErrOrStderr
	flags := cmd.Flags()
	flags.BoolVar(&f.options.PlainHTTP, "plain-http", false, "let a registry that has no TLS speak plain HTTP (loopback always may)")
	flags.StringVar(&f.options.CAFile, "ca-file", "", "also trust the certificate authorities in this PEM `file`")
	flags.IntVar(&f.options.Jobs, "jobs", registry.DefaultJobs, "the most requests in flight to one host")
}

// addUpstreamTo adds the flags of a command that reads upstream images.
func (f *connectionFlags) addUpstreamTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.options.ImagesFrom, "images-from", "", "read upstream images under `oci://HOST/PREFIX`, and nowhere else")
	flags.StringVar((*string)(&f.options.ImagesFromLayout), "images-from-layout", string(bundle.PathLayout),
		"`layout` under --images-from: path (PREFIX/quay.io/calico/node) or flat (PREFIX/node)")
	cli.Offer(cmd, "images-from-layout", "path", "flat")
}

func (f *connectionFlags) client() (*registry.Client, error) {
	options := f.options
	if f.notices != nil {
		if options.Jobs < 1 {
			return nil, problem.BadInputf("--jobs must be at least 1, not %d", options.Jobs)
		}
		options.Observe = func(e event.Event) {
			if p, isProgress := e.(registry.Progress); !isProgress {
				fmt.Fprintln(f.notices(), e)
			} else if f.progress != nil {
				f.progress(p)
			}
		}
	}
	return registry.New(options)
}
