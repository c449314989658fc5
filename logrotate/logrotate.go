// Package logrotate keeps one folder of logs for each run, compresses the older
// ones and removes the oldest.
//
// A run's folder is DIR/runs/ID, and DIR/latest points to the newest. Its files
// are run.json, run.jsonl, run.log and each HostLog. Compressed, it is
// DIR/runs/ID.tar.gz. DIR/.order.json has the order in which the runs began.
// Anything else under DIR is someone else's, and is left where it is.
//
// Any number of processes may write, read and rotate the same DIR at once.
package logrotate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const (
	liveName   = ".live" // the file that a run keeps locked while its process lives
	timeLayout = "20060102T150405Z"
	tick       = time.Second/0x10000 + 1 // the time that one step of an ID's four hex digits stands for
)

// A Run is the folder of a run that is under way.
type Run struct {
	ID  string // its start in UTC, such as 20261225T113000Z-3f2a
	Dir string

	live   *flock.Flock
	before string // the run that latest pointed to
}

// Begin makes the folder for a new run under dir and points latest at it. After
// an error it leaves no folder.
func Begin(dir string, now time.Time) (*Run, error) {
	if err := os.MkdirAll(filepath.Join(dir, "runs"), 0o750); err != nil {
		return nil, err
	}
	beginLock, err := lockBeginning(dir)
	if err != nil {
		return nil, err
	}
	defer beginLock.Close()
	r := &Run{before: latestID(dir)}
	for ; r.ID == "" || exists(r.Dir) || exists(r.Dir+archiveExt); now = now.Add(tick) {
		r.ID = fmt.Sprintf("%s-%04x", now.UTC().Format(timeLayout), now.Nanosecond()/int(tick))
		r.Dir = folder(dir, r.ID)
	}
	if err := putLast(dir, r.ID); err != nil {
		return nil, err
	}
	r.live = flock.New(filepath.Join(r.Dir, liveName), flock.SetPermissions(0o640))
	err = os.MkdirAll(filepath.Join(r.Dir, "hosts"), 0o750)
	if err == nil {
		err = r.live.Lock()
	}
	if err == nil {
		err = pointLatest(dir, r.ID)
	}
	if err != nil {
		return nil, errors.Join(err, discard(r.Dir), r.live.Close())
	}
	return r, nil
}

func pointLatest(dir, id string) error {
	return renameio.Symlink(filepath.Join("runs", id), filepath.Join(dir, "latest"))
}

// Discard ends a run that could not start, and removes its folder.
func (r *Run) Discard() error {
	dir := filepath.Dir(filepath.Dir(r.Dir))
	beginLock, err := lockBeginning(dir)
	if err != nil {
		return errors.Join(err, r.End())
	}
	defer beginLock.Close()
	err = errors.Join(discard(r.Dir), r.live.Close())
	switch {
	case latestID(dir) != r.ID:
		return err
	case r.before == "":
		return errors.Join(err, remove(filepath.Join(dir, "latest")))
	}
	return errors.Join(err, pointLatest(dir, r.before))
}

// lockBeginning keeps runs from beginning until the lock is closed, so that the
// holder never sees a folder that has been made and not yet locked.
func lockBeginning(dir string) (*flock.Flock, error) {
	beginLock := flock.New(filepath.Join(dir, ".begin.lock"))
	return beginLock, beginLock.Lock()
}

// Append opens a log in the run's folder: "run.log", "run.jsonl" or a HostLog.
func (r *Run) Append(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(r.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
}

// End marks the run as over.
func (r *Run) End() error { return errors.Join(remove(r.live.Path()), r.live.Close()) }

// HostLog returns the name of a host's log within a run. Whatever host is, the
// name stays inside hosts/.
func HostLog(host string) string {
	name := url.PathEscape(host)
	if len(name) > 240 {
		name = fmt.Sprintf("%.170s-%x", name, sha256.Sum256([]byte(host)))
	}
	return "hosts/" + name + ".log"
}

// Live reports whether a run has begun, and has neither ended nor died.
func Live(dir, id string) bool {
	lock := liveLock(dir, id)
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Abandoned returns the runs under dir whose process died before End. The
// caller now holds them, and must End each.
func Abandoned(dir string) ([]*Run, error) {
	beginLock, err := lockBeginning(dir)
	if err != nil {
		return nil, err
	}
	defer beginLock.Close()
	ids, err := List(dir)
	var runs []*Run
	for _, id := range ids {
		r := &Run{ID: id, Dir: folder(dir, id), live: liveLock(dir, id)}
		if held, _ := r.live.TryLock(); held {
			runs = append(runs, r)
		}
	}
	return runs, err
}

// liveLock returns a run's lock. Taking it does not create its file.
func liveLock(dir, id string) *flock.Flock {
	return flock.New(filepath.Join(folder(dir, id), liveName), flock.SetFlag(os.O_RDONLY))
}

func folder(dir, id string) string { return filepath.Join(dir, "runs", id) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// remove deletes a file unless it has gone already.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
