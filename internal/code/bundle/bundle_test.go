package bundle

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// A tree gives each path's type, mode and content.
type tree map[string]string

func readTree(t rapid.TB, dir string) tree {
	found := tree{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		content, linkErr := os.Readlink(path)
		if linkErr != nil {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		found["code"+strings.TrimPrefix(path, dir)] = fmt.Sprint(info.Mode(), " ", content)
		return err
	}))
	return found
}

// apply does to a tree what a host does with a delta, and returns the paths unpacked.
func (tr tree) apply(t rapid.TB, s *Snapshot, have string) (unpacked []string) {
	d, err := s.From(have)
	must(t, err)
	maps.DeleteFunc(tr, func(path, _ string) bool {
		for gone := range strings.SplitSeq(d.Remove, "\x00") {
			if strings.HasPrefix(path+"/", gone+"/") {
				return true
			}
		}
		return d.Whole
	})
	if size, _ := io.Copy(io.Discard, d.Archive()); size != d.Size {
		t.Fatalf("the archive has %d bytes, and Size is %d", size, d.Size)
	}
	z, err := gzip.NewReader(d.Archive())
	must(t, err)
	for archive := tar.NewReader(z); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return unpacked
		}
		must(t, err)
		data, err := io.ReadAll(archive)
		must(t, err)
		tr[header.Name] = fmt.Sprint(header.FileInfo().Mode(), " ", header.Linkname, string(data))
		unpacked = append(unpacked, header.Name)
	}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnyHostReachesTheBastionsTree(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir := t.TempDir()
		opts := Options{Name: "x", Sources: []Source{{Dir: dir, As: "code"}}, Cache: t.TempDir()}
		host, have := tree{}, "none"
		for range rapid.IntRange(1, 6).Draw(rt, "steps") {
			parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "b\n", "\xe9"}), 1, 3).Draw(rt, "path")
			path := filepath.Join(dir, filepath.Join(parts...))
			for parent := filepath.Dir(path); parent != dir; parent = filepath.Dir(parent) {
				if info, err := os.Lstat(parent); err == nil && !info.IsDir() {
					must(rt, os.Remove(parent))
				}
			}
			must(rt, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(path)))
			switch content := rapid.StringMatching("[xy]{1,2}").Draw(rt, "content"); rapid.IntRange(0, 3).Draw(rt, "kind") {
			case 0:
				must(rt, os.WriteFile(path, []byte(content), 0o644))
			case 1:
				must(rt, os.WriteFile(path, []byte(content), 0o700))
			case 2:
				must(rt, os.Symlink(content, path))
			}
			snapshot, err := Take(t.Context(), opts)
			must(rt, err)
			if rapid.Bool().Draw(rt, "host is up") {
				host.apply(rt, snapshot, have)
				have = snapshot.Hash
				if diff := cmp.Diff(readTree(rt, dir), host); diff != "" {
					rt.Fatal(diff)
				}
			}
			must(rt, snapshot.Close())
		}
	})
}

func TestSnapshotsAreFixedAndSendOnlyTheDifference(t *testing.T) {
	dir := t.TempDir()
	opts := Options{Name: "x", Sources: []Source{{Dir: dir, As: "code"}}, Cache: t.TempDir()}
	take := func(name, content string) *Snapshot {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		snapshot, err := Take(t.Context(), opts)
		must(t, err)
		t.Cleanup(func() { snapshot.Close() })
		return snapshot
	}
	take("kept", "kept")
	first := take("edited", "old")
	before := readTree(t, dir)
	if take("edited", "old").Hash != first.Hash {
		t.Error("the same content has another hash")
	}
	second := take("edited", "new")

	host := tree{}
	host.apply(t, first, "../../etc/passwd")
	if diff := cmp.Diff(before, host); diff != "" {
		t.Error("a later change reached the first snapshot:", diff)
	}
	if diff := cmp.Diff([]string{"code/edited"}, host.apply(t, second, first.Hash)); diff != "" {
		t.Error(diff)
	}
	time.Sleep(clockTick + 100*time.Millisecond) // so that the files' stat can be trusted
	must(t, os.Remove(filepath.Join(dir, "kept")))
	packed := time.Time{}
	for _, repacked := range []bool{true, false} {
		snapshot, err := Take(t.Context(), opts)
		must(t, err)
		pack, err := snapshot.pack.Stat()
		must(t, err)
		if pack.ModTime().Equal(packed) == repacked {
			t.Error("repacked is not", repacked)
		}
		packed = pack.ModTime()
		host := tree{}
		host.apply(t, snapshot, "none")
		if diff := cmp.Diff(readTree(t, dir), host); diff != "" {
			t.Error(diff)
		}
		must(t, snapshot.Close())
	}
	if take("edited", "NEW").Hash == second.Hash {
		t.Error("an edit of the same size went unseen")
	}
	opts.Private = []string{dir}
	if _, err := Take(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "both code") {
		t.Error("private code gave", err)
	}
}
