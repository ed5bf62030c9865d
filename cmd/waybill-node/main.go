// Command waybill-node applies a release's files to a host.
package main

import (
	"os"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/cmd/waybill-node/internal/command"
)

func main() {
	os.Exit(cli.Run(command.New()))
}
