package staging

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, name))
			found[name] = string(content)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// A run may be killed after any move.
func TestContentsKeepsTheIndexTrueAtEveryStep(t *testing.T) {
	for steps := range 4 {
		dir := t.TempDir()
		fill := func(dir, blob string) error {
			return os.CopyFS(dir, fstest.MapFS{"index": {Data: []byte(blob)}, blob: {}, "marker": {}})
		}
		var killed, next Stage
		err := errors.Join(
			fill(dir, "z/old"), killed.Lock(t.Context(), nil, dir),
			killed.Contents(dir, "index", func(temp string) error { return fill(temp, "z/new") }),
		)
		for _, m := range killed.moves[:steps] {
			err = errors.Join(err, m.commit())
		}
		if err := errors.Join(err, killed.locked[0].file.Unlock()); err != nil {
			t.Fatal(err)
		}
		found := contents(t, dir)
		if _, ok := found[found["index"]]; !ok {
			t.Errorf("after %d moves, the folder holds %v", steps, found)
		}

		err = errors.Join(
			next.Lock(t.Context(), nil, dir),
			next.Contents(dir, "index", func(temp string) error { return fill(temp, "y/next") }),
			next.Commit(),
		)
		next.Discard()
		want := map[string]string{"index": "y/next", "y/next": "", "marker": ""}
		if got := contents(t, dir); err != nil || !maps.Equal(got, want) {
			t.Errorf("after %d moves, the next run left %v and returned %v", steps, got, err)
		}
	}
}

func TestNewFileReplacesNothing(t *testing.T) {
	dir := t.TempDir()
	var stage Stage
	err := errors.Join(
		stage.NewFile(filepath.Join(dir, "key"), []byte("ours"), 0o600), stage.NewFile(filepath.Join(dir, "pub"), []byte("ours"), 0o644),
		os.WriteFile(filepath.Join(dir, "pub"), []byte("theirs"), 0o644),
	)
	if err != nil {
		t.Fatal(err)
	}
	err = stage.Commit()
	stage.Discard()
	if got := contents(t, dir); !errors.Is(err, fs.ErrExist) || !maps.Equal(got, map[string]string{"pub": "theirs"}) {
		t.Errorf("got %v and the error %v", got, err)
	}
}

func TestAllOrNothing(t *testing.T) {
	before := map[string]string{"file": "old", "folder/stale": "old"}
	after := map[string]string{"file": "new", "folder/fresh": "new", "added": "new"}
	// The last round fails at no move.
	for failing := range 4 {
		dir := t.TempDir()
		var stage Stage
		err := errors.Join(
			os.CopyFS(dir, fstest.MapFS{"file": {Data: []byte("old")}, "folder/stale": {Data: []byte("old")}}),
			stage.File(filepath.Join(dir, "added"), []byte("new")),
			stage.File(filepath.Join(dir, "file"), []byte("new")),
			stage.Dir(filepath.Join(dir, "folder"),
				func(temp string) error { return os.CopyFS(temp, fstest.MapFS{"fresh": {Data: []byte("new")}}) }),
		)
		want := after
		if failing < len(stage.moves) {
			want, err = before, errors.Join(err, os.RemoveAll(stage.moves[failing].temp))
		}
		if err != nil {
			t.Fatal(err)
		}
		err = stage.Commit()
		stage.Discard()
		if got := contents(t, dir); !maps.Equal(got, want) || (err == nil) != (failing == 3) {
			t.Errorf("with move %d failing: got %v and the error %v, want %v", failing, got, err, want)
		}
	}
}
