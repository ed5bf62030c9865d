package overlay

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// memory is the file system that kustomize reads. kustomize's own in-memory file system refuses names that are valid on disk, such as
// those with a space.
type memory struct {
	// A build only reads, so all other methods go to an empty file system.
	filesys.FileSystem
	files map[string][]byte
	dirs  map[string]bool
	// links holds the real path of each kustomization folder that is reached through a symbolic link.
	links map[string]string
}

func newMemory() *memory {
	return &memory{
		FileSystem: filesys.MakeEmptyDirInMemory(), files: map[string][]byte{}, dirs: map[string]bool{}, links: map[string]string{},
	}
}

func clean(name string) string { return path.Join("/", filepath.ToSlash(name)) }

func (m *memory) add(name string, content []byte) {
	m.files[clean(name)] = content
	for dir := path.Dir(clean(name)); !m.dirs[dir]; dir = path.Dir(dir) {
		m.dirs[dir] = true
	}
}

func (m *memory) IsDir(name string) bool { return m.dirs[clean(name)] }

func (m *memory) Exists(name string) bool {
	_, isFile := m.files[clean(name)]
	return isFile || m.IsDir(name)
}

func (m *memory) ReadFile(name string) ([]byte, error) {
	content, ok := m.files[clean(name)]
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return content, nil
}

func (m *memory) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = cmp.Or(m.links[clean(name)], clean(name))
	switch {
	case m.IsDir(name):
		return filesys.ConfirmedDir(filepath.FromSlash(name)), "", nil
	case m.Exists(name):
		return filesys.ConfirmedDir(filepath.FromSlash(path.Dir(name))), path.Base(name), nil
	}
	return "", "", &fs.PathError{Op: "find", Path: name, Err: fs.ErrNotExist}
}
