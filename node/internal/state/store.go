package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/problem"
)

// Folder holds all state. Only its owner may enter it, since filled files hold secrets.
const Folder = "/var/lib/waybill"

const (
	releasesFolder = Folder + "/releases"
	maxStateSize   = 256 << 20
)

// ErrBusy means that another process holds the host's lock.
var ErrBusy = errors.New("another waybill-node is at work on this host; try again when it has ended, " +
	"or stop its service if it is waiting for the node's turn in a rollout")

// A Store keeps the state of a host's releases.
type Store struct{ Disk *disk.Disk }

func stateFile(release string) string { return path.Join(releasesFolder, release, "state.json") }

// Create makes the store if it is missing.
func (s Store) Create() error {
	if err := s.Disk.Create(); err != nil {
		return err
	}
	return s.Disk.MakeFolders(Folder, 0o700)
}

// Lock keeps other runs out until the result is closed or the process ends.
// The result is nil if there is no store yet.
func (s Store) Lock() (io.Closer, error) {
	folder, err := s.Disk.Read(Folder)
	if disk.IsAbsent(err) {
		return nil, nil
	}
	if errors.Is(err, textfile.ErrSpecial) {
		return nil, problem.BadInputf("%w; move it away", err)
	}
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		folder.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrBusy
		}
		return nil, fmt.Errorf("locking %s: %w", s.Disk.Outside(Folder), err)
	}
	return heldLock{folder}, nil
}

type heldLock struct{ folder *os.File }

// Close unlocks first, because a child process that is just starting still shares the descriptor, and would keep the lock.
func (l heldLock) Close() error {
	return errors.Join(syscall.Flock(int(l.folder.Fd()), syscall.LOCK_UN), l.folder.Close())
}

// Load returns every release, in order of name.
func (s Store) Load() ([]*Release, error) {
	names, err := s.Disk.List(releasesFolder)
	if err != nil {
		return nil, err
	}
	var releases []*Release
	for _, name := range names {
		content, err := s.Disk.ReadFile(stateFile(name), maxStateSize)
		if disk.IsAbsent(err) {
			continue
		}
		if errors.Is(err, textfile.ErrSpecial) {
			return nil, problem.BadInputf("%w; restore the state file", err)
		}
		if err != nil {
			return nil, err
		}
		release, err := decode(content, name)
		if err != nil {
			return nil, problem.BadInputf("%s: %w", s.Disk.Outside(stateFile(name)), err)
		}
		releases = append(releases, release)
	}
	return releases, nil
}

func decode(content []byte, name string) (*Release, error) {
	var release Release
	err := unmarshal(content, &release)
	if errors.Is(err, versioned.ErrNewer) {
		return nil, err
	}
	if err != nil {
		return nil, damaged(fmt.Errorf("it is damaged: %w", err))
	}
	if release.Version < 1 || release.Name != name || (len(release.Generations) == 0 && release.Journal == nil) {
		return nil, damaged(fmt.Errorf("it is not the state of a release named %s", name))
	}
	return &release, nil
}

// unmarshal decodes one of the store's files, unless its format is newer than this program reads.
func unmarshal(content []byte, out any) error {
	return versioned.Format{Field: "version", Newest: Version, Program: "waybill-node"}.Unmarshal(content, out)
}

func damaged(err error) error {
	return problem.WithHints(fmt.Errorf("%w; restore the file, or move its folder away and apply again", err),
		problem.Hint{To: "take the release's files over in that apply", Use: "Adopt"})
}

// Save replaces a release's state file, or removes it if nothing is left of the
// release. The release's blobs must be stored already.
func (s Store) Save(release *Release) error {
	name := stateFile(release.Name)
	if len(release.Generations) == 0 && release.Journal == nil {
		return s.Disk.Remove(name)
	}
	release.Version = Version
	return s.writeJSON(name, release)
}

func (s Store) writeJSON(name string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.Disk.WriteFile(name, disk.Entry{Mode: 0o600}, bytes.NewReader(append(content, '\n')), time.Time{})
}

// Prune removes the blobs that no state file names, and what is left of releases that are gone.
func (s Store) Prune() error {
	releases, err := s.Load()
	if err != nil {
		return err
	}
	needed := map[string]map[string]bool{}
	for _, release := range releases {
		set := map[string]bool{}
		release.blobs(set)
		if journal := release.Journal; journal != nil {
			journal.Next.blobs(set)
			for _, step := range journal.Steps {
				set[step.Before.Digest], set[step.After.Digest] = true, true
			}
		}
		needed[release.Name] = set
	}
	names, err := s.Disk.List(releasesFolder)
	for _, name := range names {
		err = errors.Join(err, s.pruneRelease(name, needed[name]))
	}
	return err
}

func (s Store) pruneRelease(name string, needed map[string]bool) error {
	blobs := s.Blobs(name)
	stored, err := s.Disk.List(blobs.folder)
	if err != nil {
		return err
	}
	var unneeded []string
	for _, blob := range stored {
		if !needed[strings.Replace(blob, "-", ":", 1)] {
			unneeded = append(unneeded, path.Join(blobs.folder, blob))
		}
	}
	if needed == nil {
		unneeded = append(unneeded, blobs.folder, path.Dir(blobs.folder))
	}
	if len(unneeded) == 0 {
		return nil
	}
	// The state file that dropped them must be on the disk before they go.
	if err := s.Disk.Flush(stateFile(name)); err != nil {
		return err
	}
	for _, file := range unneeded {
		if err := s.Disk.Remove(file); err != nil {
			return err
		}
	}
	return nil
}

// dataFile belongs to no release, since a service's data outlasts them all.
const dataFile = Folder + "/data.json"

// DataVersions holds the version that last wrote each service's data, by the service's name.
type DataVersions map[string]string

type dataRecord struct {
	Version  int          `json:"version"`
	Services DataVersions `json:"services"`
}

// LoadDataVersions returns the versions of the data that releases have left on the host.
func (s Store) LoadDataVersions() (DataVersions, error) {
	content, err := s.Disk.ReadFile(dataFile, maxStateSize)
	switch {
	case disk.IsAbsent(err):
		return nil, nil
	case errors.Is(err, textfile.ErrSpecial):
		return nil, problem.BadInputf("%w; move it away", err)
	case err != nil:
		return nil, err
	}
	var record dataRecord
	err = unmarshal(content, &record)
	switch {
	case errors.Is(err, versioned.ErrNewer):
		return nil, problem.BadInputf("%s: %w", s.Disk.Outside(dataFile), err)
	case err != nil || record.Version < 1:
		return nil, problem.BadInputf("%s: it is damaged; restore the file, or remove it to forget which versions wrote the host's data",
			s.Disk.Outside(dataFile))
	}
	return record.Services, nil
}

// SaveDataVersions replaces what LoadDataVersions returns.
func (s Store) SaveDataVersions(versions DataVersions) error {
	return s.writeJSON(dataFile, dataRecord{Version: Version, Services: versions})
}
