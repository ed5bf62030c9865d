package layout

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

const (
	// The list of a split archive's parts is in the form that `sha256sum -c` reads.
	listSuffix = ".sha256"
	listHeader = "# waybill parts, format %d: %d bytes in parts of %d"
	listFormat = 1
	maxParts   = 9999
)

// A volume is the bytes of an archive, in one file or split into parts of equal size.
type volume struct {
	files          []*os.File
	size, partSize int64
	// sums holds the checksum of each part, and nothing for a single file.
	sums []string
}

func partName(path string, i int) string { return fmt.Sprintf("%s.part%04d", path, i+1) }

func countParts(size, partSize int64) int64 { return (size-1)/partSize + 1 }

func openVolume(path string) (*volume, error) {
	file, size, err := openRegular(path)
	if err == nil {
		return &volume{files: []*os.File{file}, size: size, partSize: max(size, 1)}, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	v, err := readList(path, path+listSuffix)
	if err != nil {
		return nil, err
	}
	var problems []error
	for i := range v.sums {
		name, want := partName(path, i), min(v.partSize, v.size-int64(i)*v.partSize)
		file, size, err := openRegular(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = problem.Refusedf("%s is missing: it is part %d of %d; copy it beside the others", name, i+1, len(v.sums))
		case err == nil && size != want:
			err = problem.Refusedf("%s has %d bytes and should have %d; copy it again", name, size, want)
		}
		v.files, problems = append(v.files, file), append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

func openRegular(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, problem.BadInputf("%s is not a regular file; an archive is read in place, so it cannot be a folder or a pipe", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

// readList reads the file name as the list of the parts of the archive at path.
func readList(path, name string) (*volume, error) {
	file, _, err := openRegular(name)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(partName(path, 0)); err == nil {
			return nil, problem.Refusedf("%s is missing: it lists the parts of the archive; copy it beside them", name)
		}
		return nil, problem.BadInputf("%w", oci.Missingf("%s does not exist", path))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxIndexSize))
	if err != nil {
		return nil, err
	}
	// In transit, the list may gain a byte order mark and other line endings. If it is no text at all, it is refused below.
	text, _ := textfile.Decode(name, content)
	v, format := &volume{}, 0
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") && format == 0 {
			_, _ = fmt.Sscanf(line, listHeader, &format, &v.size, &v.partSize) // checked below
		} else if fields := strings.Fields(line); len(fields) > 1 && len(fields[0]) == 2*sha256.Size {
			v.sums = append(v.sums, strings.ToLower(fields[0]))
		}
	}
	switch {
	case format > listFormat:
		err := versioned.Format{Field: "format", Newest: listFormat, Program: "Waybill"}.Check(format)
		return nil, problem.BadInputf("%s: %w", name, err)
	case v.size <= 0 || v.partSize <= 0 || len(v.sums) > maxParts || countParts(v.size, v.partSize) != int64(len(v.sums)):
		return nil, problem.Refusedf("%s does not exist, and %s is not a whole list of its parts; copy it again", path, name)
	}
	return v, nil
}

// list returns the content of the list of parts.
func (v *volume) list(ctx context.Context, path string) ([]byte, error) {
	sums, err := v.checksums(ctx)
	list := bytes.NewBuffer(fmt.Appendf(nil, listHeader+"\n", listFormat, v.size, v.partSize))
	for i, sum := range sums {
		fmt.Fprintf(list, "%s  %s\n", sum, filepath.Base(partName(path, i)))
	}
	return list.Bytes(), err
}

func (v *volume) checksums(ctx context.Context) ([]string, error) {
	sums := make([]string, len(v.files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range v.files {
		group.Go(func() error {
			sum, content := sha256.New(), io.NewSectionReader(file, 0, v.partSize)
			for ctx.Err() == nil {
				if _, err := io.CopyN(sum, content, 16<<20); errors.Is(err, io.EOF) {
					break
				} else if err != nil {
					return err
				}
			}
			sums[i] = fmt.Sprintf("%x", sum.Sum(nil))
			return ctx.Err()
		})
	}
	return sums, group.Wait()
}

func (v *volume) checkParts(ctx context.Context) error {
	if len(v.sums) == 0 {
		return nil
	}
	sums, err := v.checksums(ctx)
	if err != nil {
		return err
	}
	var problems []error
	for i, sum := range sums {
		if sum != v.sums[i] {
			problems = append(problems,
				problem.Refusedf("%s is %w: it does not match its checksum; copy it again", v.files[i].Name(), oci.ErrDamaged))
		}
	}
	return errors.Join(problems...)
}

func (v *volume) ReadAt(p []byte, offset int64) (int, error) {
	return v.across(p, offset, (*os.File).ReadAt)
}

func (v *volume) WriteAt(p []byte, offset int64) (int, error) {
	return v.across(p, offset, (*os.File).WriteAt)
}

func (v *volume) across(p []byte, offset int64, do func(*os.File, []byte, int64) (int, error)) (done int, err error) {
	for done < len(p) && err == nil {
		at := offset + int64(done)
		if at >= v.size {
			return done, io.EOF
		}
		within := at % v.partSize
		var n int
		n, err = do(v.files[at/v.partSize], p[done:][:min(int64(len(p)-done), v.partSize-within)], within)
		done += n
	}
	return done, err
}

// Close may be called more than once.
func (v *volume) Close() error {
	for _, file := range v.files {
		_ = file.Close() // what was written has been synced
	}
	return nil
}
