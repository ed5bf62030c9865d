package helm

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/staging"
)

var (
	userPattern  = regexp.MustCompile(`^(\w+://)[^/?#]*@`)
	queryPattern = regexp.MustCompile(`(?s)[?#].*`)
)

// PublicAddress returns the address of a chart or a repository without its login and its query, either of which may hold a token.
func PublicAddress(address string) string {
	location, _ := cutQuery(userPattern.ReplaceAllString(address, "$1"))
	return location
}

// JoinAddress returns the address of a chart in a repository. The query stays at the end.
func JoinAddress(repository, name string) string {
	location, query := cutQuery(repository)
	return location + "/" + name + query
}

// IsArchiveAddress reports whether an address is that of one version's archive.
func IsArchiveAddress(address string) bool {
	location, _ := cutQuery(address)
	return strings.HasSuffix(location, ".tgz") || strings.HasSuffix(location, ".tar.gz")
}

func cutQuery(address string) (location, query string) {
	query = queryPattern.FindString(address)
	return strings.TrimRight(strings.TrimSuffix(address, query), "/"), query
}

// ArchiveDigest returns the digest of an archive.
func ArchiveDigest(archive []byte) string { return artifact.Digest(archive).String() }

// ArchiveName returns the file name of a remote chart's archive, in the user's cache or beside a release file.
func ArchiveName(digest string) string { return strings.Replace(digest, ":", "-", 1) + ".tgz" }

// FindArchive returns the archive with that digest, or nil if the folder has no intact copy.
func FindArchive(fsys inputfs.FS, dir, digest string) []byte {
	archive, err := fsys.ReadFile(filepath.Join(dir, ArchiveName(digest)))
	if err != nil || ArchiveDigest(archive) != digest {
		return nil
	}
	return archive
}

// ListArchives returns the paths of the archives in a folder.
func ListArchives(fsys inputfs.FS, dir string) []string {
	var paths []string
	entries, _ := fsys.ReadDir(dir) // a folder that cannot be read holds nothing
	for _, entry := range entries {
		if isArchive, _ := filepath.Match(ArchiveName("sha256:*"), entry.Name()); isArchive {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// SaveArchive writes an archive into a folder.
func SaveArchive(dir string, archive []byte) error {
	var stage staging.Stage
	defer stage.Discard()
	if err := stage.File(filepath.Join(dir, ArchiveName(ArchiveDigest(archive))), archive); err != nil {
		return err
	}
	return stage.Commit()
}
