package system

import (
	"context"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// unknownSize is the assumed size of a file that has not yet been extracted from its image. It is about twice that of a kubelet.
	unknownSize = 128 << 20
	// spareSpace is reserved for the state, the journal and the copy of the agent.
	spareSpace = 32 << 20
)

// Check implements Host.
func (l *Live) Check(_ context.Context, from, to state.Generation) (problems problem.List) {
	if !l.exists("/run/systemd/system") {
		problems.Add(problem.Errorf("", "systemd does not run this host").
			WithHint(problem.Hint{To: "write the files into a folder", Use: "Root", Value: "DIR"}))
	}
	if l.hasSELinux() && l.find("restorecon") == "" {
		problems.Add(problem.Errorf("restorecon", "SELinux is on, and the program that labels files is not installed").
			WithFix("install policycoreutils"))
	}
	bringsCtr := slices.ContainsFunc(to.Files, func(f state.File) bool { return slices.Contains(programPaths("ctr"), f.Path) })
	if slices.ContainsFunc(to.Services, func(s bundle.Service) bool { return s.Manifest != "" }) && !bringsCtr && l.find("ctr") == "" {
		problems.Add(problem.Errorf("ctr", "static pods cannot be watched without it").WithFix("install it; it comes with containerd"))
	}
	problems.Add(l.checkSpace("the release's files", spaceNeeded(from, to))...)
	return problems
}

// spaceNeeded returns the bytes that new content needs, by folder. Each file counts once in the store and once at its own path.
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
		need[path.Dir(file.Path)] += size
		if to.Number == 0 {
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

// volumeAt describes the file system that holds a folder, or that will hold it once it is created.
func volumeAt(folder string) (volume, error) {
	var stat unix.Stat_t
	for unix.Stat(folder, &stat) != nil && folder != "/" {
		folder = path.Dir(folder)
	}
	var fs unix.Statfs_t
	err := unix.Statfs(folder, &fs)
	//nolint:unconvert // The types differ by platform.
	return volume{device: uint64(stat.Dev), free: int64(fs.Bavail) * int64(fs.Bsize)}, err
}

func (l *Live) checkSpace(what string, need map[string]int64) (problems problem.List) {
	total, reported := map[uint64]int64{}, map[uint64]bool{}
	for _, folder := range slices.Sorted(maps.Keys(need)) {
		v, err := l.space(l.disk.Outside(folder))
		if err != nil {
			problems.Add(problem.Warnf(folder, "its free space is unknown: %v", err))
			continue
		}
		total[v.device] += need[folder]
		if total[v.device] > v.free && !reported[v.device] {
			reported[v.device] = true
			problems.Add(problem.Errorf(folder, "%s need at least %d MiB on this file system, which has %d MiB free",
				what, total[v.device]>>20+1, v.free>>20).WithFix("make room there"))
		}
	}
	return problems
}
