package state

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/problem"
)

// These files are apart from the state files, which only the holder of the host's lock may write.
const (
	certificatesFile = Folder + "/certificates.json"
	restoreFile      = Folder + "/restore.json"
)

// Loaded holds, by release and then by path, the certificates that the host's services had when they were last started.
type Loaded map[string]map[string]LoadedCertificate

// A LoadedCertificate is one version of a certificate's file.
type LoadedCertificate struct {
	Digest   string    `json:"digest"`
	NotAfter time.Time `json:"notAfter"`
	// Pending names the services that still run with an earlier version. NotAfter is then the end of that one.
	Pending []string `json:"pending,omitempty"`
}

func (c LoadedCertificate) equal(other LoadedCertificate) bool {
	return c.Digest == other.Digest && c.NotAfter.Equal(other.NotAfter) && slices.Equal(c.Pending, other.Pending)
}

type certificatesRecord struct {
	Version  int    `json:"version"`
	Releases Loaded `json:"releases"`
}

// LoadCertificates returns what SaveCertificates has recorded.
func (s Store) LoadCertificates() (Loaded, error) {
	var record certificatesRecord
	err := s.readRecord(certificatesFile, &record, "remove it, and the services that read certificates will restart once")
	return record.Releases, err
}

// SaveCertificates records the certificates that a release's services have loaded.
func (s Store) SaveCertificates(ctx context.Context, release string, certificates map[string]LoadedCertificate) error {
	loaded, err := s.LoadCertificates()
	if err != nil || maps.EqualFunc(loaded[release], certificates, LoadedCertificate.equal) {
		return err
	}
	lock, err := s.Disk.WaitForLock(ctx, releasesFolder)
	if err != nil {
		return err
	}
	defer lock.Close()
	if loaded, err = s.LoadCertificates(); err != nil {
		return err
	}
	next := Loaded{}
	maps.Copy(next, loaded)
	next[release] = certificates
	if len(certificates) == 0 {
		delete(next, release)
	}
	if len(next) == 0 {
		return s.Disk.Remove(certificatesFile)
	}
	return Store{s.Disk.Aside()}.writeJSON(certificatesFile, certificatesRecord{Version, next})
}

// LockRestarts waits until no other process restarts a release's services for their certificates.
func (s Store) LockRestarts(ctx context.Context, release string) (io.Closer, error) {
	return s.Disk.WaitForLock(ctx, path.Dir(stateFile(release)))
}

// A Restore records a restore of etcd's data that is in progress.
type Restore struct {
	Version int `json:"version"`
	// ID names this attempt, and the folders that it makes.
	ID string `json:"id"`
	// Token identifies the snapshot and the cluster that is made of it.
	Token string `json:"token"`
	// Snapshot is the file, as the user named it.
	Snapshot string `json:"snapshot"`
	// Started is when the services were given back to the kubelet. Until then, nothing else may change the host.
	Started time.Time `json:"started,omitzero"`
}

// Unfinished reports whether the restore may have stopped the services, and has not started them again.
func (r Restore) Unfinished() bool { return r.ID != "" && r.Started.IsZero() }

// LoadRestore returns the restore that is in progress. Its ID is empty if there is none.
func (s Store) LoadRestore() (restore Restore, err error) {
	err = s.readRecord(restoreFile, &restore, "remove it, and restore the snapshot again")
	return restore, err
}

// SaveRestore replaces what LoadRestore returns.
func (s Store) SaveRestore(restore Restore) error {
	if restore.ID == "" {
		return s.Disk.Remove(restoreFile)
	}
	restore.Version = Version
	return s.writeJSON(restoreFile, restore)
}

// readRecord decodes a file of the store, and leaves out alone if there is none.
func (s Store) readRecord(name string, out any, fix string) error {
	content, err := s.Disk.ReadFile(name, maxStateSize)
	if disk.IsAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	err = unmarshal(content, out)
	if errors.Is(err, versioned.ErrNewer) {
		return problem.BadInputf("%s: %w", s.Disk.Outside(name), err)
	}
	if err != nil {
		return problem.BadInputf("%s: it is damaged; %s", s.Disk.Outside(name), fix)
	}
	return nil
}
