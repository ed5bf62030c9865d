package system

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// unknownSize stands for a file that is still inside its image. A kubelet has about half of it.
	unknownSize = 128 << 20
	// spareSpace is left for the state, the journal and the agent's copy.
	spareSpace = 32 << 20
	// maxKubeletLag is how many minor versions Kubernetes lets a kubelet be behind the API server.
	maxKubeletLag = 3
	clusterCA     = "/etc/kubernetes/pki/ca.crt"
)

// SkewLabel marks the problems that depend on the API server's version, and so may pass while the host stays as it is.
const SkewLabel = "version skew"

// Check implements Host. If nothing is to change, it asks nobody.
func (l *Live) Check(ctx context.Context, from, to state.Generation) (problems problem.List) {
	if !l.exists("/run/systemd/system") {
		problems.Add(problem.Errorf("", "systemd does not run this host").WithFix("pass --root DIR to write the files into a folder"))
	}
	if l.hasSELinux() && l.find("restorecon") == "" {
		problems.Add(problem.Errorf("restorecon", "SELinux is on, and the program that labels files is not installed").WithFix("install policycoreutils"))
	}
	bringsCtr := slices.ContainsFunc(to.Files, func(f state.File) bool { return slices.Contains(programPaths("ctr"), f.Path) })
	if slices.ContainsFunc(to.Services, func(s bundle.Service) bool { return s.Manifest != "" }) && !bringsCtr && l.find("ctr") == "" {
		problems.Add(problem.Errorf("ctr", "static pods cannot be watched without it").WithFix("install it; it comes with containerd"))
	}
	problems.Add(l.checkSpace("the release's files", spaceNeeded(from, to))...)
	// A stored generation has run here before, and going back to it must not need the network.
	if to.Number == 0 {
		for _, p := range l.checkSkew(ctx, from, to) {
			problems.Add(p.WithLabel(SkewLabel))
		}
	}
	return problems
}

// spaceNeeded returns the bytes that new content takes, by folder: once in the store, and once in its place.
func spaceNeeded(from, to state.Generation) map[string]int64 {
	present, need := map[string]string{}, map[string]int64{}
	for _, file := range from.Files {
		present[file.Path] = file.Digest
	}
	for _, file := range to.Files {
		size := file.Size
		if file.FromImage != nil && file.Digest == "" {
			size = unknownSize
		} else if present[file.Path] == file.Digest {
			continue
		}
		if need[path.Dir(file.Path)] += size; to.Number == 0 {
			need[state.Folder] += size
		}
	}
	if _, ok := need[state.Folder]; ok {
		need[state.Folder] += spareSpace
	}
	return need
}

// A volume is a file system.
type volume struct {
	device uint64
	free   int64
}

// volumeAt describes the file system that holds a folder, or that will.
func volumeAt(folder string) (volume, error) {
	var stat unix.Stat_t
	for unix.Stat(folder, &stat) != nil && folder != "/" {
		folder = path.Dir(folder)
	}
	var fs unix.Statfs_t
	err := unix.Statfs(folder, &fs)
	return volume{device: uint64(stat.Dev), free: int64(fs.Bavail) * int64(fs.Bsize)}, err //nolint:unconvert // The types differ by platform.
}

func (l *Live) checkSpace(what string, need map[string]int64) (problems problem.List) {
	total, reported := map[uint64]int64{}, map[uint64]bool{}
	for _, folder := range slices.Sorted(maps.Keys(need)) {
		v, err := l.space(l.disk.Outside(folder))
		if err != nil {
			problems.Add(problem.Warnf(folder, "its free space is unknown: %v", err))
			continue
		}
		if total[v.device] += need[folder]; total[v.device] > v.free && !reported[v.device] {
			reported[v.device] = true
			problems.Add(problem.Errorf(folder, "%s need at least %d MiB on this file system, which has %d MiB free", what, total[v.device]>>20+1, v.free>>20).
				WithFix("make room there"))
		}
	}
	return problems
}

// checkSkew holds a change of the minor version to Kubernetes' version skew policy.
func (l *Live) checkSkew(ctx context.Context, from, to state.Generation) problem.List {
	old, hadOne := minor(from.Kubernetes)
	next, hasOne := minor(to.Kubernetes)
	switch {
	case !hasOne || (hadOne && old == next):
		return nil
	case runsAPIServer(to):
		return nil
	}
	i := slices.IndexFunc(to.Facts, func(f state.Fact) bool { return f.Name == "api_server" && f.Value != "" })
	if i < 0 {
		return nil
	}
	version, err := l.apiVersion(ctx, to.Facts[i].Value)
	api, known := minor(version)
	switch {
	case hadOne && next > old && errors.As(err, new(*url.Error)) && !errors.As(err, new(*tls.CertificateVerificationError)):
		return problem.List{problem.Errorf("api_server", "it does not answer, so a node of %s may be newer than it: %v", to.Kubernetes, err).
			WithFix("apply again when it answers, or pass --allow-skew")}
	case err != nil:
		return problem.List{problem.Warnf("api_server", "its version is unknown, so skew is not checked: %v", err)}
	case known && next > api:
		return problem.List{problem.Errorf("kube_tag", "a node of %s must not be newer than its API server, which is %s", to.Kubernetes, version).
			WithFix("upgrade the control plane first")}
	case known && next < api-maxKubeletLag:
		return problem.List{problem.Errorf("kube_tag", "a node of %s is too far behind its API server, which is %s", to.Kubernetes, version).
			WithFix("apply a release of 1.%d or later", api-maxKubeletLag)}
	}
	return nil
}

func runsAPIServer(g state.Generation) bool {
	return slices.ContainsFunc(g.Services, func(s bundle.Service) bool { return s.Name == "kube-apiserver" })
}

func minor(version string) (int, bool) {
	v, err := semver.NewVersion(version)
	if err != nil {
		return 0, false
	}
	return int(v.Minor()), true
}

// apiVersion asks without signing in, which an API server allows by default.
func (l *Live) apiVersion(ctx context.Context, endpoint string) (string, error) {
	authority, err := l.disk.ReadFile(clusterCA, maxCertificateSize)
	if err != nil {
		return "", err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	answer, err := get(ctx, strings.TrimSuffix(endpoint, "/")+"/version", &tls.Config{RootCAs: roots})
	if err != nil {
		return "", err
	}
	var version struct{ GitVersion string }
	err = json.Unmarshal(answer, &version)
	return version.GitVersion, err
}
