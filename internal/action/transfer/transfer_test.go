package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/remote"
	"bridge/lab/contract"
	"bridge/runner"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestAResumeSkipsOnlyWhatCannotHaveHoles(t *testing.T) {
	const large = 10 * inFlight
	for _, c := range []struct{ have, size, want int64 }{
		{small, small, small},
		{small - 1, small, 0},
		{inFlight + 7, large, 7},
		{large, large, large - inFlight},
		{2 * large, large, large - inFlight},
	} {
		if got := resumeAt(c.have, c.size); got != c.want {
			t.Errorf("with %d of %d bytes: got %d, want %d", c.have, c.size, got, c.want)
		}
	}
}

func TestStripesCoverTheRestOfAFile(t *testing.T) {
	var mu sync.Mutex
	var moved atomic.Int64
	got := map[int64][2]int64{}
	must(t, inStripes(5, 2*stripe+12, 2, &moved, func(channel int, offset, length int64) error {
		mu.Lock()
		defer mu.Unlock()
		got[offset] = [2]int64{int64(channel), length}
		return nil
	}))
	want := map[int64][2]int64{5: {0, stripe}, stripe + 5: {1, stripe}, 2*stripe + 5: {0, 7}}
	if diff := cmp.Diff(want, got); diff != "" || moved.Load() != 2*stripe+12 {
		t.Errorf("moved %d bytes; channel and length by offset (-want +got):\n%s", moved.Load(), diff)
	}
}

// resumeAt relies on this bound.
func TestNoStripeStartsFarBeyondOneThatFailed(t *testing.T) {
	lost := errors.New("lost")
	err := inStripes(0, 20*stripe, maxChannels, new(atomic.Int64), func(_ int, offset, length int64) error {
		if offset == stripe {
			return lost
		}
		if offset+length > stripe+inFlight {
			t.Errorf("a stripe started at %d", offset)
		}
		return nil
	})
	if !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
}

func TestAListingHasEachPathOnceAndCountsOnlyFiles(t *testing.T) {
	found, err := Fetch{MaxSize: 10}.parseListing([]string{"41ed 4096 1 /a/", "81a4 10 2 /a//b c", "81a4 10 2 /a/b c", "a1ff 99 3 /a/link"})
	must(t, err)
	var got []string
	for _, f := range found {
		got = append(got, fmt.Sprintf("%s %o %d %d", f.name, f.kind, f.size, f.modified.Unix()))
	}
	if diff := cmp.Diff([]string{"/a 40000 4096 1", "/a/b c 100000 10 2", "/a/link 120000 99 3"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestABadListingIsRefused(t *testing.T) {
	const huge = "81a4 4611686018427387903 1 /"
	for rows, want := range map[string]string{
		"81a4 1 1 relative":       "not an absolute path",
		"81a4 1 1 /a/../../b":     "not an absolute path",
		"81a4 1 /a":               "not an absolute path",
		"file 1 1 /a":             "stat does not print",
		"81a4 -1 1 /a":            "stat does not print",
		"81a4 1 today /a":         "stat does not print",
		"81a4 6 1 /a|81a4 5 1 /b": "past the limit",
		huge + "a|" + huge + "b|" + huge + "c|" + huge + "d": "past the limit",
	} {
		_, err := Fetch{MaxSize: 10}.parseListing(strings.Split(rows, "|"))
		wantError(t, err, want)
	}
}

func TestAHostsFolderIsPrivateAndInsideDir(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "open"), 0o755))
	must(t, os.Symlink("open", filepath.Join(dir, "linked")))
	for host, want := range map[string]string{"..": "cannot be a folder's", "a/b": "cannot be a folder's", "linked": "is a symlink"} {
		_, err := openHostFolder(dir, host)
		wantError(t, err, want)
	}
	root, err := openHostFolder(dir, "open")
	must(t, err)
	defer root.Close()
	info, err := root.Stat(".")
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the folder has the mode %v", info.Mode())
	}
}

// fileSource returns a Source that is one small file, and its path.
func fileSource(t *testing.T) (*Source, string) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, []byte("abc"), 0o600))
	source, err := ReadSource(file)
	must(t, err)
	return source, file
}

func TestASourceFollowsOnlyItsOwnSymlink(t *testing.T) {
	_, file := fileSource(t)
	dir, link := filepath.Dir(file), filepath.Join(t.TempDir(), "link")
	must(t, errors.Join(os.Symlink(dir, link), os.Symlink("file", filepath.Join(dir, "inner"))))
	source, err := ReadSource(link)
	must(t, err)
	var got []string
	for _, it := range source.items {
		got = append(got, fmt.Sprintf("%s:%.8s:%s", it.relative, it.sum, it.target))
	}
	if want := []string{".::", "file:ba7816bf:", "inner::file"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	_, err = ReadSource(link)
	wantError(t, err, "pipe is not a file")
}

func TestAFileThatChangedAfterItsHashIsNotSent(t *testing.T) {
	source, file := fileSource(t)
	must(t, os.WriteFile(file, []byte("longer"), 0o600))
	wantError(t, (&change{item: source.items[0]}).upload(nil, new(atomic.Int64), io.Discard), "changed on the bastion")
}

// A scriptedHost counts uploads without making them.
type scriptedHost struct {
	contract.Fake
	uploads int
}

func (h *scriptedHost) Transfer(context.Context, remote.Transfer) error {
	h.uploads++
	return nil
}

func TestAPutFollowsTheHostsAnswers(t *testing.T) {
	source, _ := fileSource(t)
	for _, c := range []struct {
		put      Put
		outcomes []string
		uploads  int
		want     []runner.Resource
	}{
		{outcomes: []string{"unchanged"}},
		{outcomes: []string{"changed mode", ""}, want: []runner.Resource{{Name: "/dest", Status: runner.Changed, Message: "mode"}}},
		{outcomes: []string{"send content", ""}, uploads: 1, want: []runner.Resource{{Name: "/dest", Status: runner.Changed, Message: "content"}}},
		{put: Put{Noop: true}, outcomes: []string{"send content"}, want: []runner.Resource{{Name: "/dest", Status: runner.WouldChange, Message: "content"}}},
		{
			put: Put{Within: "name"}, outcomes: []string{"folder", "send new file", ""}, uploads: 1,
			want: []runner.Resource{{Name: "/dest/name", Status: runner.Changed, Message: "new file"}},
		},
		{outcomes: []string{"folder"}, want: failed("a folder is in the way; remove it, or correct the destination")},
		{outcomes: []string{""}, want: failed("the host gave no answer")},
		{outcomes: []string{"changed mode", "failed read-only"}, want: failed("read-only")},
		{outcomes: []string{"send content", "failed garbled", ""}, uploads: 2, want: []runner.Resource{{Name: "/dest", Status: runner.Changed, Message: "content"}}},
		{
			outcomes: []string{"send content", "failed garbled", "failed garbled"}, uploads: 2,
			want: failed("what arrived has another hash than what was sent, so it was not put in place; check the host's disk"),
		},
	} {
		h := &scriptedHost{}
		h.Reply = func(remote.Job, io.Writer) (remote.Exit, error) {
			return remote.Exit{Report: []byte(c.outcomes[len(h.Jobs)-1] + "\x00")}, nil
		}
		c.put.Source, c.put.Dest = source, "/dest"
		got, err := c.put.Do(t.Context(), h)
		must(t, err)
		if diff := cmp.Diff(c.want, got); diff != "" || h.uploads != c.uploads || len(h.Jobs) != len(c.outcomes) {
			t.Errorf("%q: %d jobs and %d uploads (-want +got):\n%s", c.outcomes, len(h.Jobs), h.uploads, diff)
		}
	}
}

func failed(message string) []runner.Resource {
	return []runner.Resource{{Name: "/dest", Status: runner.Failed, Message: message}}
}
