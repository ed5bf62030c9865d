//go:build e2e

// Package install_test installs Waybill in the ways of docs/install.md, from a tagged repository.
package install_test

import (
	"archive/zip"
	"debug/buildinfo"
	"debug/elf"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
	"github.com/waybill-dev/waybill/test/standin"
)

const (
	version = "1.2.3"
	native  = "linux/" + runtime.GOARCH
	suffix  = "_" + version + "_linux_" + runtime.GOARCH
)

// sh runs a script in a folder. It keeps the user's environment, and with that Go's caches.
func sh(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), []string{"GIT_CONFIG_GLOBAL=/dev/null", "MAKEFLAGS="}, env)
	return strings.TrimSpace(tool.Output(t, cmd))
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

func TestInstall(t *testing.T) {
	origin := t.TempDir()
	sh(
		t,
		origin,
		`git -C "$ROOT" ls-files -z --cached --others --exclude-standard |
			tar -C "$ROOT" --null -T - --ignore-failed-read -c | tar -x --no-same-owner
git init --quiet && git add --all --force
git -c user.name=test -c user.email=test@example.com commit --quiet --message=release && git tag v`+version,
		"ROOT="+built.Root(t),
	)
	clone := func(t *testing.T, umask string) string {
		dir := t.TempDir()
		sh(t, dir, "umask "+umask+`; git clone --quiet "file://$ORIGIN" .`, "ORIGIN="+origin)
		return dir
	}

	t.Run("go install", func(t *testing.T) {
		bin := t.TempDir()
		sh(t, clone(t, "022"), "go install -buildvcs=true ./cmd/...", "GOBIN="+bin, "GOFLAGS=-buildvcs=false")
		doMainJob(t, bin)
	})

	first := clone(t, "022")
	sh(t, first, "make dist PLATFORMS="+native+",darwin/arm64,windows/amd64")
	release := filepath.Join(first, "dist", "release")
	sh(t, release, "sha256sum --check --strict SHA256SUMS")

	t.Run("archive", func(t *testing.T) {
		bin := t.TempDir()
		sh(t, release, `tar -xzf waybill`+suffix+`.tar.gz -C "$BIN"; cmp "$BIN/waybill-node" waybill-node`+suffix, "BIN="+bin)
		for _, name := range []string{"waybill", "waybill-node"} {
			checkStatic(t, filepath.Join(bin, name))
		}
		doMainJob(t, bin)
	})
	t.Run("other systems", func(t *testing.T) { checkOtherSystems(t, release) })
	t.Run("packages", func(t *testing.T) { checkPackages(t, release) })
	t.Run("same bytes elsewhere", func(t *testing.T) {
		again := sh(
			t,
			clone(t, "077"),
			"umask 077; make dist PLATFORMS="+native+" >&2; cat dist/release/SHA256SUMS",
			"TZ=Asia/Tokyo",
			"GOFLAGS=-tags=other",
		)
		equal(t, "checksums", again, sh(t, release, "grep _linux_ SHA256SUMS"))
	})
}

// doMainJob goes from nothing to a node's files in an empty folder, with the programs in bin.
func doMainJob(t *testing.T, bin string) {
	upstream := httptest.NewServer(standin.New(standin.Options{}))
	defer upstream.Close()
	dir := t.TempDir()
	env := []string{
		"PATH=" + bin + ":/usr/bin:/bin",
		"HOME=" + dir,
		"COSIGN_PASSWORD=secret",
		"UPSTREAM=oci://" + upstream.Listener.Addr().String() + "/up",
	}
	equal(
		t,
		"versions",
		sh(t, dir, "waybill --version; waybill-node --version", env...),
		"waybill version v"+version+"\nwaybill-node version v"+version,
	)
	sh(t, dir, `waybill init && waybill keygen
waybill build platform.yaml --version 1.0.0 --key cosign.key --images-from "$UPSTREAM"
waybill mirror dist/platform-1.0.0 --to platform.tar --images-from "$UPSTREAM"
waybill-node apply platform.tar --key cosign.pub --root node --fact node_name=worker-1 --fact node_ip=192.0.2.20 \
	--fact api_server=https://api.example.com
grep -q worker-1 node/etc/systemd/system/kubelet.service`, env...)
}

func checkStatic(t *testing.T, path string) {
	program, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s needs a dynamic loader", path)
	}
}

// checkOtherSystems reads the programs that cannot run here.
func checkOtherSystems(t *testing.T, release string) {
	dir := t.TempDir()
	sh(t, release, `tar -xzf waybill_`+version+`_darwin_arm64.tar.gz -C "$DIR"`, "DIR="+dir)
	archive, err := zip.OpenReader(filepath.Join(release, "waybill_"+version+"_windows_amd64.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	for name, system := range map[string]string{"waybill": "darwin", "waybill.exe": "windows"} {
		info, err := buildinfo.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if info.Main.Version != "v"+version || !strings.Contains(info.String(), "GOOS="+system) {
			t.Errorf("%s is not version %s for %s:\n%s", name, version, system, info)
		}
	}
}

func checkPackages(t *testing.T, release string) {
	const files = "/usr/bin/waybill-node\n/usr/lib/systemd/system/waybill-first-boot.service\n/usr/lib/systemd/system/waybill-watch.service"
	deb, rpm := t.TempDir(), t.TempDir()
	env := []string{"AGENT=" + filepath.Join(release, "waybill-node"+suffix), "DEB=" + deb, "RPM=" + rpm}
	// The trees are empty, so they have no systemd to depend on.
	sh(t, release, `mkdir -p "$DEB/var/lib/dpkg"
dpkg --root="$DEB" --log=/dev/null --force-depends,not-root --install "$AGENT.deb"
rpm --root="$RPM" --nodeps --install "$AGENT.rpm"`, env...)
	equal(t, "the .deb", sh(t, release, `dpkg-query --root="$DEB" --show waybill-node`, env...), "waybill-node\t"+version)
	equal(
		t,
		"the .rpm",
		sh(t, release, `rpm --root="$RPM" --query --queryformat='%{NAME} %{VERSION}' waybill-node`, env...),
		"waybill-node "+version,
	)
	for _, root := range []string{deb, rpm} {
		equal(t, "files", sh(t, root, "find usr etc -type f -printf '/%p\n' | sort"), files)
		equal(t, "version", sh(t, root, "usr/bin/waybill-node --version"), "waybill-node version v"+version)
		// systemd-analyze looks for the units' programs on the machine itself.
		equal(t, "systemd's complaints", sh(t, root, `sed -i "s|=/usr/bin/waybill-node|=$PWD/usr/bin/waybill-node|" usr/lib/systemd/system/*
systemd-analyze verify usr/lib/systemd/system/* 2>&1`), "")
	}
}
