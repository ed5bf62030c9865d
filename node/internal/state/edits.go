package state

import (
	"path"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/node/internal/disk"
)

// editsFolder holds copies of files that were edited by hand. The agent never removes them.
const editsFolder = Folder + "/edits"

// EditPath returns where the content with that digest, found at name, is kept.
func EditPath(release, name, digest string) string {
	const digestLength, nameLength = 16, 200
	_, hex, _ := strings.Cut(digest, ":")
	base := path.Base(name)
	base = strings.ToValidUTF8(base[:min(len(base), nameLength)], "")
	return path.Join(editsFolder, release, hex[:min(len(hex), digestLength)]+"-"+base)
}

// KeepEdit copies the file at from to EditPath.
func (s Store) KeepEdit(release, name, digest, from string) error {
	to := EditPath(release, name, digest)
	for _, folder := range []string{editsFolder, path.Dir(to)} {
		if err := s.Disk.MakeFolders(folder, 0o700); err != nil {
			return err
		}
	}
	content, err := s.Disk.Read(from)
	if err != nil {
		return err
	}
	defer content.Close()
	return s.Disk.WriteFile(to, disk.Entry{Mode: 0o600}, content, time.Time{})
}
