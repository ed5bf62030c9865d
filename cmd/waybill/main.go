// Command waybill builds releases, signs them, and delivers them to registries and clusters.
package main

import (
	"os"
	"time"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
)

func main() {
	// Charts' date functions use the local time zone, which must not change a digest.
	time.Local = time.UTC
	os.Exit(cli.Run(newRoot()))
}
