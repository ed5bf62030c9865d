package main

//go:generate go test -run TestReference . -update

import (
	"flag"
	"testing"

	"github.com/waybill-dev/waybill/cmd/internal/cli/reference"
)

var update = flag.Bool("update", false, "rewrite the command reference")

func TestReference(t *testing.T) {
	reference.Check(t, newRoot(), "../../docs/commands.md", *update)
}
