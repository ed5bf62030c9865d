package builder

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/chartstore"
)

func (j *job) vendorDir() string {
	return strings.TrimSuffix(j.lock.Path, filepath.Ext(j.lock.Path)) + ".vendor"
}

// addVendored adds the charts that the vendor folders lack. start makes a folder where there is none.
func (r *Result) addVendored(jobs []*job, start, prune bool) {
	needed := map[string]bool{}
	for _, j := range jobs {
		_, err := j.lock.FS.Stat(j.vendorDir())
		for path, archive := range j.vendored {
			needed[path] = true
			if chartstore.Find(j.lock.FS, j.vendorDir(), chartstore.Digest(archive)) == nil && (start || err == nil) {
				r.Files[path] = archive
			}
		}
	}
	for _, j := range jobs {
		for _, path := range chartstore.List(j.lock.FS, j.vendorDir()) {
			if prune && !needed[path] && !slices.Contains(r.Obsolete, path) {
				r.Obsolete = append(r.Obsolete, path)
			}
		}
	}
}
