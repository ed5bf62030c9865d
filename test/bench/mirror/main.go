// Command mirror measures `waybill mirror` beside crane, skopeo and the bare
// minimum, and prints the tables of docs/performance.md. `make bench` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/test/bench/internal/report"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if len(os.Args) > 3 && os.Args[1] == "bare" {
		return bareCopy(ctx, os.Args[2], os.Args[3], os.Args[4:])
	}
	l := &lab{ctx: ctx, tools: filepath.Join(os.Getenv("WAYBILL_TOOLS"), "main", "bin")}
	flag.StringVar(&l.waybill, "waybill", "bin/waybill", "the program to measure")
	flag.IntVar(&l.runs, "runs", 3, "how many runs each median is of")
	ram := flag.String("ram", "/dev/shm", "a folder on a RAM disk, with 2 GB free")
	parts := flag.String("parts", "speed,scale", "what to measure; scale needs 15 GB in the temporary folder")
	only := flag.String("only", "", "measure only these contenders, separated by commas")
	flag.Parse()
	l.waybillFlags = flag.Args()

	report.Machine()
	for _, part := range []struct {
		name, parent string
		measure      func() error
	}{
		{"speed", *ram, func() error { return l.speed(strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })) }},
		{"scale", os.TempDir(), l.scale},
	} {
		if !slices.Contains(strings.Split(*parts, ","), part.name) {
			continue
		}
		if err := l.within(part.parent, part.measure); err != nil {
			return err
		}
	}
	return l.targets.Err()
}
