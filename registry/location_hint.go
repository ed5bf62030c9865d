package registry

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/problem"
)

func isLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "oci-layout"))
	return err == nil
}

// layoutsIn returns the paths of the layouts in dir.
func layoutsIn(dir string) []string {
	entries, _ := os.ReadDir(dir) // this is only for a hint
	var paths []string
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); isLayout(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// notARelease returns the error for a path that holds no release. It suggests releases that are nearby.
func notARelease(path, reason string) error {
	if folder, ok := strings.CutSuffix(path, ".tgz"); ok && isLayout(folder) {
		return problem.BadInputf("%s is only the Helm chart; the release is the folder %s", path, folder)
	}
	for _, dir := range []string{path, filepath.Dir(path), "dist"} {
		if nearby := layoutsIn(dir); len(nearby) > 0 {
			const most = 5
			examples := strings.Join(nearby[:min(most, len(nearby))], ", ")
			return problem.BadInputf("%s %s; name a built release, such as %s", path, reason, examples)
		}
	}
	return problem.WithHints(
		problem.BadInputf("%s %s; name the folder of a built release, an uncompressed archive ending in .tar, or oci://…", path, reason),
		problem.Hint{To: "build a release", Use: "Build"})
}
