package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// write makes files under dir. A text that starts with "-> " makes a symlink.
func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(t, os.Symlink(target, file))
		} else {
			must(t, os.WriteFile(file, []byte(text), 0o644))
		}
	}
}

// site writes files in a new folder, and returns it with the options for its code/.
func site(t *testing.T, files map[string]string) (string, Options) {
	dir := t.TempDir()
	write(t, dir, files)
	return dir, Options{Name: "x", Sources: []Source{{Dir: dir + "/code", As: "code"}}, Cache: t.TempDir()}
}

func take(t *testing.T, opts Options) *Snapshot {
	t.Helper()
	snapshot, err := Take(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { snapshot.Close() })
	return snapshot
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func read(t *testing.T, s *Snapshot, name string) string {
	t.Helper()
	data, err := s.ReadFile(name)
	must(t, err)
	return string(data)
}

func TestASnapshotIsReadAsHostsWillReadIt(t *testing.T) {
	long := strings.Repeat("long", 40)
	dir, opts := site(t, map[string]string{"code/hiera.yaml": "old", "code/site/data/" + long: "a", "code/empty": ""})
	must(t, fstest.TestFS(take(t, opts), "code/hiera.yaml", "code/site/data/"+long, "code/empty"))

	write(t, dir, map[string]string{"code/data": "-> site/data", "code/site/up": "-> ../data/../../hiera.yaml", "code/loop": "-> loop"})
	s := take(t, opts)
	write(t, dir, map[string]string{"code/hiera.yaml": "new"})
	equal(t, read(t, s, "code/site/up"), "old")
	found, err := fs.Glob(s, "code/data/*")
	must(t, err)
	equal(t, found, []string{"code/data/" + long})
	for _, name := range []string{"code/loop", "code/none", "code/empty/x"} {
		_, err := s.ReadFile(name)
		equal(t, errors.Is(err, fs.ErrNotExist), true)
	}
}
