// Command packaging builds what a release of Waybill publishes: archives, the agent
// by itself and in packages, and their checksums. `make dist` runs it from the module's root.
//
// The output depends only on the commit, its tag and the Go toolchain.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const allPlatforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"

func main() {
	log.SetFlags(0)
	out := flag.String("out", "dist/release", "the folder to write, which is replaced")
	platforms := flag.String("platforms", allPlatforms, "what to build for")
	flag.Parse()
	if err := run(*out, strings.Split(*platforms, ",")); err != nil {
		log.Fatal("dist: ", err)
	}
}

func run(out string, platforms []string) error {
	if entries, _ := os.ReadDir(out); len(entries) > 0 { // a folder that cannot be read cannot be replaced either
		if _, err := os.Stat(filepath.Join(out, checksumFile)); err != nil {
			return fmt.Errorf("%s holds something other than a release; move it", out)
		}
	}
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "waybill-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	files := map[string][]byte{}
	for _, platform := range platforms {
		log.Println("Building for", platform)
		b, err := compile(platform, work)
		if err != nil {
			return err
		}
		if err := b.pack(files); err != nil {
			return fmt.Errorf("packing for %s: %w", platform, err)
		}
	}
	return write(out, files)
}

const checksumFile = "SHA256SUMS"

func write(out string, files map[string][]byte) error {
	if err := os.RemoveAll(out); err != nil {
		return err
	}
	if err := os.Mkdir(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(files[name]), name)
		if err := os.WriteFile(filepath.Join(out, name), files[name], 0o644); err != nil {
			return err
		}
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, checksumFile), sums, 0o644)
}
