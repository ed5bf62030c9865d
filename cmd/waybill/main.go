// Command waybill turns a label set into a Helm chart and an OCI bundle, and moves them between registries.
package main

import (
	"os"
	"time"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/cmd/waybill/internal/command"
)

func main() {
	// Charts' date functions go by the local time zone, which must not change a digest.
	time.Local = time.UTC
	os.Exit(cli.Run(command.New()))
}
