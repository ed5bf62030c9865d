package layout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
)

const partialSuffix = ".partial"

// A draft is an archive that is being written. No reader takes its files for an archive, and NAME.part* does not match them.
// An interrupted run leaves it for the next to resume. Its writer holds the archive's lock.
type draft struct {
	*volume
	path string
	// parts is 0 for an archive in one file.
	parts int
}

func draftName(path string, i int) string { return fmt.Sprintf("%s.%04d%s", path, i+1, partialSuffix) }

func (d *draft) draftList() string { return d.path + listSuffix + partialSuffix }

func createVolume(path string, size, split int64) (*draft, error) {
	d := &draft{volume: &volume{size: size, partSize: cmp.Or(split, size)}, path: path}
	if split > 0 {
		count := countParts(size, split)
		if count > maxParts {
			return nil, problem.WithHints(problem.BadInputf("the archive of %d bytes would have %d parts; the limit is %d", size, count,
				maxParts),
				problem.Hint{To: "make the parts larger", Use: "Split", Value: "SIZE"})
		}
		d.parts = int(count)
	}
	names := numbered(draftName, path, max(d.parts, 1))
	// The drafts of a run with smaller parts only take up room.
	if err := removeMatching(path, draftPattern, names); err != nil {
		return nil, err
	}
	if err := d.reserve(names); err != nil {
		d.Close()
		return nil, fmt.Errorf("making room for the %d bytes of %s: %w", size, path, err)
	}
	return d, nil
}

// reserve takes all the room at once, so that a disk that is too small shows before anything is fetched.
func (d *draft) reserve(names []string) (err error) {
	var fresh []string
	defer func() {
		for _, name := range fresh {
			if err != nil {
				os.Remove(name)
			}
		}
	}()
	for i, name := range names {
		if info, err := os.Stat(name); err != nil || info.Size() == 0 {
			fresh = append(fresh, name)
		}
		file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		d.files = append(d.files, file)
		size := min(d.partSize, d.size-int64(i)*d.partSize)
		if err := errors.Join(allocate(file, size), file.Truncate(size)); err != nil {
			return err
		}
	}
	return nil
}

// seal syncs the draft to disk, writes the list of its parts, and closes it.
func (d *draft) seal(ctx context.Context) error {
	defer d.Close()
	for _, file := range d.files {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	if d.parts == 0 {
		return nil
	}
	list, err := d.list(ctx, d.path)
	if err != nil {
		return err
	}
	return staging.WriteFile(d.draftList(), list, 0o666)
}

// publish gives a sealed draft its names, and removes what is left of an earlier archive.
// The list of parts is renamed last, because it makes a split archive visible to readers.
func (d *draft) publish() error {
	var err error
	if d.parts == 0 {
		err = os.Rename(draftName(d.path, 0), d.path)
	} else {
		err = d.publishParts()
	}
	if err != nil {
		return err
	}
	staging.SyncFolder(filepath.Dir(d.path))
	return removeAllBut(d.path, d.parts)
}

func (d *draft) publishParts() error {
	if err := remove(d.path + listSuffix); err != nil {
		return err
	}
	for i := range d.parts {
		if err := os.Rename(draftName(d.path, i), partName(d.path, i)); err != nil && !isRenamed(d.path, i) {
			return err
		}
	}
	// The parts of an earlier, longer archive would end up in `cat NAME.part*`.
	if err := removeMatching(d.path, partPattern, numbered(partName, d.path, d.parts)); err != nil {
		return err
	}
	return os.Rename(d.draftList(), d.path+listSuffix)
}

func isRenamed(path string, i int) bool {
	return !exists(draftName(path, i)) && exists(partName(path, i))
}

// finishPublishing completes a split archive whose writer was killed among its renames,
// when the earlier archive was gone and the new one could not be seen yet.
func finishPublishing(ctx context.Context, path string) error {
	if exists(path) || exists(path+listSuffix) {
		return nil
	}
	d := &draft{path: path}
	if !d.reopen(ctx) {
		return ctx.Err()
	}
	return d.publish()
}

// reopen reports whether a sealed draft is there, and is whole.
func (d *draft) reopen(ctx context.Context) bool {
	v, err := readList(d.path, d.draftList())
	if err != nil {
		return false
	}
	d.volume = v
	defer d.Close()
	d.parts = len(d.sums)
	for i := range d.parts {
		name := draftName(d.path, i)
		if isRenamed(d.path, i) {
			name = partName(d.path, i)
		}
		file, _, err := openRegular(name)
		if err != nil {
			return false
		}
		d.files = append(d.files, file)
	}
	want, wantErr := d.list(ctx, d.path)
	got, gotErr := textfile.ReadBytes(d.draftList())
	return wantErr == nil && gotErr == nil && bytes.Equal(got, want)
}

// These match what follows an archive's name in the names of its files.
var (
	partPattern  = regexp.MustCompile(`^\.part\d{4}$`)
	draftPattern = regexp.MustCompile(`^\.(\d{4}|sha256)\.partial$`)
)

// numbered returns the names of the first count parts or drafts.
func numbered(name func(path string, i int) string, path string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = name(path, i)
	}
	return names
}

// removeAllBut removes every file of the archive at path that does not belong to it, given its number of parts, or 0.
func removeAllBut(path string, parts int) error {
	other := path
	if parts == 0 {
		other = path + listSuffix
	}
	// A checksum file that lists no parts is the user's own.
	if _, err := readList(path, path+listSuffix); err == nil {
		if err := remove(other); err != nil {
			return err
		}
	}
	return errors.Join(removeMatching(path, partPattern, numbered(partName, path, parts)), removeMatching(path, draftPattern, nil))
}

// removeMatching removes the files whose names are path and then a match of pattern, except those in keep.
func removeMatching(path string, pattern *regexp.Regexp, keep []string) error {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		rest, ok := strings.CutPrefix(entry.Name(), filepath.Base(path))
		if ok && pattern.MatchString(rest) && !slices.Contains(keep, path+rest) {
			err = errors.Join(err, remove(path+rest))
		}
	}
	return err
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
