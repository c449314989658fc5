package logrotate

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var runFiles = []string{"run.json", "run.log", HostLog("a"), HostLog("../é/" + strings.Repeat("x", 300))}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// begin starts a run some days ago, and writes each of its files.
func begin(t *testing.T, dir string, days int) *Run {
	t.Helper()
	r, err := Begin(dir, time.Now().AddDate(0, 0, -days))
	must(t, err)
	for _, name := range runFiles {
		must(t, os.WriteFile(filepath.Join(r.Dir, name), []byte(r.ID+name), 0o640))
	}
	return r
}

func finished(t *testing.T, dir string, days ...int) (ids []string) {
	t.Helper()
	for _, d := range days {
		r := begin(t, dir, d)
		must(t, r.End())
		ids = append(ids, r.ID)
	}
	return ids
}

// whole checks that dir has exactly these runs, with all that begin wrote.
func whole(t *testing.T, dir string, ids ...string) {
	t.Helper()
	listed, err := List(dir)
	must(t, err)
	equal(t, listed, ids)
	for _, id := range ids {
		for _, name := range runFiles {
			file, err := Open(dir, id, name)
			must(t, err)
			text, err := io.ReadAll(file)
			must(t, errors.Join(err, file.Close()))
			equal(t, string(text), id+name)
		}
	}
}

func entries(t *testing.T, dir string) (names []string) {
	t.Helper()
	found, err := os.ReadDir(filepath.Join(dir, "runs"))
	must(t, err)
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}

func TestRotateCompressesAndExpires(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 9, 5, 3, 1, 0)
	must(t, Rotate(dir, Options{Plain: 2, Keep: 7 * 24 * time.Hour}))
	equal(t, entries(t, dir), []string{ids[1] + ".tar.gz", ids[2] + ".tar.gz", ids[3], ids[4]})
	whole(t, dir, ids[1:]...)
	info, err := os.Stat(folder(dir, ids[1]) + ".tar.gz")
	must(t, err)
	equal(t, info.Mode()&0o007, 0)

	must(t, Rotate(dir, Options{Plain: 2, Keep: 4 * 24 * time.Hour}))
	whole(t, dir, ids[2:]...)
}

func TestRotateRemovesTheOldestUntilTheRestFit(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 4, 3, 2, 1)
	noise := make([]byte, 100_000)
	for _, id := range ids {
		rand.Read(noise)
		must(t, os.WriteFile(filepath.Join(folder(dir, id), HostLog("noisy")), noise, 0o640))
	}
	must(t, Rotate(dir, Options{Plain: 1, MaxSize: 250_000}))
	whole(t, dir, ids[2:]...)
}

func TestRotateSparesLiveNewestAndChosenRuns(t *testing.T) {
	dir := t.TempDir()
	live := begin(t, dir, 30)
	ids := finished(t, dir, 29, 28, 20, 25) // the clock was set back before the last
	opts := Options{Keep: time.Hour, MaxSize: 1, Spare: func(id string) bool { return id == ids[0] }}
	must(t, Rotate(dir, opts))
	equal(t, entries(t, dir), []string{live.ID, ids[0], ids[3]})
	whole(t, dir, live.ID, ids[0], ids[3])

	must(t, live.End())
	must(t, Rotate(dir, opts))
	whole(t, dir, ids[0], ids[3])
}

func TestRotateLeavesOthersFiles(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	ids := finished(t, dir, 9, 0)
	link := folder(dir, "20010101T000000Z-0000")
	must(t, os.Symlink(outside, link))
	must(t, os.Mkdir(folder(dir, "old"), 0o755))
	others := []string{
		filepath.Join(dir, "cron.log"), folder(dir, "backup.tar.gz"), folder(dir, "old/run.log"), link + "/run.json",
		folder(dir, ids[0]) + ".tar.gz.bak", folder(dir, ids[0]) + "/notes.txt",
	}
	for _, file := range others {
		must(t, os.WriteFile(file, nil, 0o644))
	}
	must(t, Rotate(dir, Options{}))
	whole(t, dir, ids...)
	must(t, Rotate(dir, Options{Keep: time.Hour, MaxSize: 1}))
	whole(t, dir, ids[1])
	for _, file := range others {
		_, err := os.Stat(file)
		must(t, err)
	}
}

func TestAKilledRotationLosesNothing(t *testing.T) {
	// A kill leaves part of an archive, or all of it and some of the plain files.
	removals := append(slices.Clone(runFiles), "hosts")
	for removed := -1; removed <= len(removals); removed++ {
		dir := t.TempDir()
		ids := finished(t, dir, 1, 0)
		if removed < 0 {
			must(t, os.WriteFile(folder(dir, partialName), []byte("\x1f\x8b"), 0o640))
		} else {
			must(t, pack(folder(dir, ids[0]), slices.Clone(runFiles)))
			for _, name := range removals[:removed] {
				must(t, os.Remove(filepath.Join(folder(dir, ids[0]), name)))
			}
		}
		whole(t, dir, ids...)
		must(t, Rotate(dir, Options{}))
		whole(t, dir, ids...)
		equal(t, entries(t, dir), []string{ids[0] + ".tar.gz", ids[1]})
	}
}

func TestADamagedArchiveCostsNoPlainFile(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 2, 1, 0)
	archive := folder(dir, ids[0]) + ".tar.gz"
	must(t, pack(folder(dir, ids[0]), slices.Clone(runFiles)))
	data, err := os.ReadFile(archive)
	must(t, err)
	for _, size := range []int{0, len(data) / 2, len(data) - 1} {
		must(t, os.WriteFile(archive, data[:size], 0o640))
		if err := Rotate(dir, Options{}); err == nil || !strings.Contains(err.Error(), archive+" is damaged") {
			t.Errorf("with %d bytes: %v", size, err)
		}
		whole(t, dir, ids...)
	}
	equal(t, entries(t, dir), []string{ids[0], ids[0] + ".tar.gz", ids[1] + ".tar.gz", ids[2]})
}

func TestADeadRunIsAbandonedAndRotated(t *testing.T) {
	dir := t.TempDir()
	dead, live := begin(t, dir, 1), begin(t, dir, 0)
	must(t, dead.live.Close())
	equal(t, []bool{Live(dir, dead.ID), Live(dir, live.ID)}, []bool{false, true})
	abandoned, err := Abandoned(dir)
	must(t, err)
	if len(abandoned) != 1 || abandoned[0].ID != dead.ID {
		t.Fatalf("abandoned: %v", abandoned)
	}
	must(t, abandoned[0].live.Close())
	must(t, os.WriteFile(filepath.Join(dead.Dir, ".run.json123"), nil, 0o640))
	must(t, Rotate(dir, Options{}))
	equal(t, entries(t, dir), []string{dead.ID + ".tar.gz", live.ID})
	must(t, live.End())
}

func TestRunsBeginAndRotateAtOnce(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	ids := make([]string, 16)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() {
			r, err := Begin(dir, now)
			if err != nil {
				t.Error(err)
				return
			}
			ids[i], err = r.ID, Rotate(dir, Options{})
			for _, name := range runFiles {
				err = errors.Join(err, os.WriteFile(filepath.Join(r.Dir, name), []byte(r.ID+name), 0o640))
			}
			if err := errors.Join(err, r.End(), Rotate(dir, Options{})); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	slices.Sort(ids)
	whole(t, dir, ids...)
}

func TestOpenStaysInsideTheRun(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 1, 0)
	must(t, Rotate(dir, Options{}))
	for _, c := range [][2]string{{"../latest", "run.json"}, {ids[0], "../" + ids[1] + "/run.json"}, {ids[0], HostLog("b")}, {ids[1], HostLog("b")}} {
		if _, err := Open(dir, c[0], c[1]); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Open(%q): %v", c, err)
		}
	}
}

func TestOrderDoesNotDependOnTheClock(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 9, -400, 8, -300, 2, 3, 0)
	whole(t, dir, ids...)
	must(t, Rotate(dir, Options{Plain: 2, Keep: 7 * 24 * time.Hour}))
	whole(t, dir, ids[3:]...)
	equal(t, entries(t, dir), []string{ids[5], ids[4] + archiveExt, ids[6], ids[3] + archiveExt})
}

func TestARunDatedInThePastOutlastsTheRunsBeforeIt(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 9, 2, 3000, 0)
	must(t, Rotate(dir, Options{Plain: 5, Keep: 7 * 24 * time.Hour}))
	whole(t, dir, ids[1:]...)
}

func TestWithoutTheOrderFileAMisdatedRunHidesNoOther(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 3, -400, 2, 1)
	must(t, os.Remove(filepath.Join(dir, orderName)))
	ids[0], ids[1] = ids[1], ids[0]
	whole(t, dir, ids...)
	whole(t, dir, append(ids, finished(t, dir, 5)...)...)
}

func TestADiscardedRunLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	ids := finished(t, dir, 9)
	must(t, begin(t, dir, 0).Discard())
	equal(t, entries(t, dir), ids)
	equal(t, latestID(dir), ids[0])
	must(t, Rotate(dir, Options{Keep: time.Hour, MakeRoom: true}))
	equal(t, entries(t, dir), nil)
}
