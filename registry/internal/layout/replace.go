package layout

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// checkNothingLost refuses to replace an archive that holds an image, a layer or a signature that the new one lacks.
func (w *writer) checkNothingLost(ctx context.Context, earlier *archive) error {
	if w.Force {
		return nil
	}
	var lost []string
	for _, repository := range earlier.layout.Repositories() {
		for _, tag := range slices.Sorted(maps.Keys(earlier.layout.Tags(repository))) {
			// A manifest that is damaged in the earlier archive does not count as lost.
			m, err := earlier.layout.Repository(repository).Manifest(ctx, tag)
			if err == nil && !w.keeps(ctx, earlier, repository, tag, m) {
				lost = append(lost, repository+":"+tag)
			}
		}
	}
	if len(lost) == 0 {
		return nil
	}
	// A keep tag means little to the user, so any other tag makes a better example.
	slices.SortStableFunc(lost, func(a, b string) int { return strings.Count(a, ":keep-") - strings.Count(b, ":keep-") })
	err := problem.BadInputf("%s holds images, layers or signatures that this run would leave out, such as those of %s; "+
		"name another file, or name this one as a source too", w.layout.path, lost[0])
	return problem.WithHints(err, problem.Hint{To: "replace it", Use: "Force"})
}

// keeps reports whether the new archive has all that the earlier one has under a tag.
func (w *writer) keeps(ctx context.Context, earlier *archive, repository, tag string, m *oci.Manifest) bool {
	lacks := func(d v1.Descriptor) bool {
		_, kept := w.blobs[blobName(d.Digest)]
		_, had := earlier.files[blobName(d.Digest)]
		return had && !kept
	}
	switch {
	case !strings.HasPrefix(tag, "sha256-") || strings.HasSuffix(tag, ".sbom"):
		return !lacks(m.Descriptor()) && !slices.ContainsFunc(m.Blobs(), lacks)
	case m.MediaType.IsIndex():
		return !slices.ContainsFunc(m.Manifests, lacks)
	}
	// Signatures are merged into a new manifest.
	ours, err := w.layout.Repository(repository).Manifest(ctx, tag)
	return err == nil && len(oci.LayersBeyond(m, ours)) == 0
}

// A stamp tells whether an archive's file, or the list of its parts, has been written. An entry is nil for a file that is absent.
type stamp [2]fs.FileInfo

func stampOf(path string) (s stamp) {
	for i, name := range []string{path, path + listSuffix} {
		s[i], _ = os.Stat(name)
	}
	return s
}

// checkUndisturbed checks, just before the last step, that no program has changed the archive without taking the lock.
func (w *writer) checkUndisturbed(before stamp) error {
	for i, now := range stampOf(w.layout.path) {
		then := before[i]
		if now == nil && then == nil {
			continue
		}
		if now == nil || then == nil || !os.SameFile(now, then) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()) {
			return fmt.Errorf("another program has changed %s during this run; run the command again", w.layout.path)
		}
	}
	return w.held.Check()
}

// BeginsLikeArchive reports whether a file, however damaged, was written as an archive of ours.
func BeginsLikeArchive(path string) bool {
	file, _, err := openRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(contentsFile))
	_, err = file.Read(start)
	return err == nil && string(start) == contentsFile
}
