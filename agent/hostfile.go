package agent

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/internal/textfile"
)

// A hostFile is a file that belongs to the host and to no release, such as a key or the settings.
type hostFile struct {
	agent *Agent
	path  string
}

func (a *Agent) hostFile(path string) hostFile { return hostFile{a, path} }

func (f hostFile) location() (string, error) { return underRoot(f.agent.options.Root, f.path) }

func (f hostFile) stat() (fs.FileInfo, error) {
	name, err := f.location()
	if err != nil {
		return nil, err
	}
	return os.Stat(name)
}

// exists is true unless the file is known to be absent, so that a file which cannot be read is never replaced for being missing.
func (f hostFile) exists() bool {
	_, err := f.stat()
	return !errors.Is(err, fs.ErrNotExist)
}

func (f hostFile) read() ([]byte, error) {
	name, err := f.location()
	if err != nil {
		return nil, err
	}
	return textfile.ReadBytes(name)
}

// remove removes the file. Of a link, it leaves the target.
func (f hostFile) remove() error {
	folder, err := f.agent.hostFile(path.Dir(f.path)).location()
	if err != nil {
		return err
	}
	return os.Remove(filepath.Join(folder, path.Base(f.path)))
}

// write replaces the file in one step that lasts through a power cut. It leaves a file alone that already has that content.
func (f hostFile) write(content []byte, mode fs.FileMode) error {
	if present, err := f.read(); err == nil && bytes.Equal(present, content) {
		return nil
	}
	name, err := f.location()
	if err != nil {
		return err
	}
	folder := filepath.Dir(name)
	partial := filepath.Join(folder, "."+filepath.Base(name)+".partial")
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.RemoveAll(partial)); err != nil {
		return err
	}
	if err := staging.WriteFile(partial, content, mode); err != nil {
		return err
	}
	if err := os.Rename(partial, name); err != nil {
		return err
	}
	opened, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer opened.Close()
	f.agent.options.Logger.Debug("Wrote " + f.path)
	return opened.Sync()
}
