package system

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/pelletier/go-toml/v2"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	containerdRoot   = "/var/lib/containerd"
	// loaderPrograms holds the release's programs that run before it is installed, and loaderState their settings and sockets.
	// The programs are not run from the store or from /run, since those are often mounted noexec.
	loaderPrograms = "/opt/waybill/libexec"
	loaderState    = "/run/waybill/containerd"
)

// Staged is a generation whose content is stored, and whose files are not written yet.
type Staged struct {
	state.Generation
	Blobs state.Blobs
}

// programOf returns the file with which a generation installs a program.
func programOf(generation state.Generation, name string) (state.File, bool) {
	paths := programPaths(name)
	i := slices.IndexFunc(generation.Files, func(f state.File) bool { return f.Kind == disk.File && slices.Contains(paths, f.Path) })
	if i < 0 {
		return state.File{}, false
	}
	return generation.Files[i], true
}

// A loader is the release's own ctr, which stands in for the host's until the release is installed.
type loader struct {
	ctr string
	// address is the socket of the release's own containerd, or empty if the host's runs.
	address string
	stop    func()
}

// startLoader makes up for a containerd or a ctr that the host lacks with those of the release, if it has them. The release's containerd
// runs as a child of this process and fills the same image store as its unit will later. So a host with no runtime also has every image
// before its first file changes, and finishes an interrupted change without the release's source. The caller must call stopLoader.
func (l *Live) startLoader(ctx context.Context, staged Staged) error {
	l.stopLoader() // A run that was killed may have left its files.
	daemon, hasDaemon := programOf(staged.Generation, string(Containerd))
	client, hasClient := programOf(staged.Generation, "ctr")
	if !hasDaemon || !hasClient {
		return nil
	}
	runs, _ := l.job(ctx, manager.StartUnitContext, l.unitOf(string(Containerd))) // A unit that does not exist is an error.
	if runs && l.find("ctr") != "" {
		return nil
	}
	ctr, err := l.unpack(ctx, staged, client)
	l.loader = loader{ctr: ctr}
	if err != nil || runs {
		return err
	}
	l.log.Info("Starting the release's containerd to load the images")
	program, err := l.unpack(ctx, staged, daemon)
	if err != nil {
		return err
	}
	settings, err := l.writeLoaderSettings(staged)
	if err != nil {
		return err
	}
	return l.runLoader(ctx, program, settings)
}

func (l *Live) unpack(ctx context.Context, staged Staged, file state.File) (string, error) {
	name := path.Join(loaderPrograms, path.Base(file.Path))
	if err := l.disk.MakeFolders(loaderPrograms, 0o755); err != nil {
		return "", err
	}
	if err := staged.Blobs.Install(name, file.Entry); err != nil {
		return "", err
	}
	return name, l.label(ctx, []string{name})
}

// writeLoaderSettings takes only the store's place from the release's settings, since the others may need files that are not there yet.
func (l *Live) writeLoaderSettings(staged Staged) (string, error) {
	release := struct{ Root string }{containerdRoot}
	if i := slices.IndexFunc(staged.Files, func(f state.File) bool { return f.Path == containerdConfig }); i >= 0 {
		text, _ := staged.Blobs.Read(staged.Files[i].Digest, maxManifestSize)
		if err := toml.Unmarshal(text, &release); err != nil {
			return "", fmt.Errorf("%s: %w", containerdConfig, err)
		}
	}
	l.loader.address = path.Join(loaderState, "containerd.sock")
	text := fmt.Sprintf(`version = 2
root = %q
state = %q
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
[grpc]
address = %q
`, release.Root, loaderState, l.loader.address)
	if err := l.disk.MakeFolders(loaderState, 0o700); err != nil {
		return "", err
	}
	name := path.Join(loaderState, "config.toml")
	return name, l.disk.WriteFile(name, disk.Entry{Mode: 0o600}, strings.NewReader(text), time.Time{})
}

// runLoader starts containerd, and waits until it answers.
func (l *Live) runLoader(ctx context.Context, program, settings string) error {
	running, end := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := l.execute(running, nil, program, "--config="+settings)
		end(errors.Join(errors.New("it has stopped"), err))
	}()
	// Every image has been synced by then, so containerd may be killed.
	l.loader.stop = func() { end(nil); <-ended }
	for deadline := time.Now().Add(l.timeout); ; {
		start := time.Now()
		_, err := l.ctr(running, "version")
		if err == nil || start.After(deadline) {
			return err
		}
		if l.pause(running, start) != nil {
			return context.Cause(running)
		}
	}
}

// stopLoader ends what startLoader has started. What it cannot remove only wastes space until the next apply.
func (l *Live) stopLoader() {
	if l.loader.stop != nil {
		l.loader.stop()
	}
	l.loader = loader{}
	_ = l.disk.RemoveAll(loaderPrograms)
	_ = l.disk.Remove(path.Dir(loaderPrograms))
}

// ctrCommand returns the path of ctr, which is empty if there is none, and the arguments that every call starts with.
func (l *Live) ctrCommand() (program string, args []string) {
	if l.loader.ctr == "" {
		return l.find("ctr"), []string{kubeletNamespace}
	}
	if l.loader.address != "" {
		args = []string{"--address=" + l.loader.address}
	}
	return l.loader.ctr, append(args, kubeletNamespace)
}

// versionOf returns the version that containerd or ctr reports, as in "ctr github.com/containerd/containerd/v2 v2.3.4", or nil.
func (l *Live) versionOf(ctx context.Context, program string) *semver.Version {
	output, _ := l.run(ctx, program, "--version") // The caller does without it.
	words := strings.Fields(output)
	if len(words) < 3 {
		return nil
	}
	// Distributions add suffixes such as ~ds1.
	end := strings.IndexFunc(words[2]+" ", func(r rune) bool { return !strings.ContainsRune("v0123456789.", r) })
	version, _ := semver.NewVersion(words[2][:end])
	return version
}

// supportedContainerd returns the versions that containerd's RELEASES.md lists for a minor version of Kubernetes.
// Up to 1.34 it lists every minor version from 1.6 on.
func supportedContainerd(kubernetesMinor int) string {
	switch {
	case kubernetesMinor >= 36:
		return ">=2.2.0"
	case kubernetesMinor == 35:
		return "~1.7.28 || >=2.1.5"
	}
	return ">=1.6.0"
}

// checkContainerd warns if the host's own containerd is too old. It runs the program only when the version of Kubernetes changes.
func (l *Live) checkContainerd(ctx context.Context, from, to state.Generation) problem.List {
	wanted, known := minor(to.Kubernetes)
	if _, brought := programOf(to, string(Containerd)); brought || !known || from.Kubernetes == to.Kubernetes {
		return nil
	}
	unit := l.unitOf(string(Containerd))
	if !slices.ContainsFunc(to.Services, func(s bundle.Service) bool { return s.Name == unit }) {
		return nil
	}
	version := l.versionOf(ctx, string(Containerd))
	supported, err := semver.NewConstraint(supportedContainerd(wanted))
	if err != nil || version == nil || supported.Check(version) {
		return nil //nolint:nilerr // the constraints are constants, and always parse
	}
	warning := problem.Warnf(string(Containerd), "its makers do not support version %s with Kubernetes %s", version, to.Kubernetes)
	return problem.List{warning.WithFix("install containerd 2.2 or later, or have the release carry it")}
}
