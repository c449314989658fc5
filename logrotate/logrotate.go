// Package logrotate keeps one folder of logs for each run.
//
// A run's folder is DIR/runs/ID, and DIR/latest points to the newest.
package logrotate

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// liveName is the file that a run keeps locked while its process lives.
const liveName = ".live"

// A Run is the folder of a run that is under way.
type Run struct {
	ID  string // its start in UTC and a random suffix, such as 20261225T113000Z-3f2a
	Dir string

	live *flock.Flock
}

// Begin makes the folder for a new run under dir and points latest at it.
func Begin(dir string, now time.Time) (*Run, error) {
	var suffix [2]byte
	rand.Read(suffix[:])
	r := &Run{ID: fmt.Sprintf("%s-%x", now.UTC().Format("20060102T150405Z"), suffix)}
	r.Dir = filepath.Join(dir, "runs", r.ID)
	if err := os.MkdirAll(filepath.Join(r.Dir, "hosts"), 0o750); err != nil {
		return nil, err
	}
	r.live = flock.New(filepath.Join(r.Dir, liveName))
	if err := r.live.Lock(); err != nil {
		return nil, err
	}
	if err := renameio.Symlink(filepath.Join("runs", r.ID), filepath.Join(dir, "latest")); err != nil {
		return nil, errors.Join(err, r.End())
	}
	return r, nil
}

// Append opens a log in the run's folder, such as "run.log" or a HostLog.
func (r *Run) Append(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(r.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
}

// End marks the run as over.
func (r *Run) End() error { return errors.Join(os.Remove(r.live.Path()), r.live.Close()) }

// HostLog returns the name of a host's log within a run. Whatever host is, the
// name stays inside hosts/.
func HostLog(host string) string {
	name := url.PathEscape(host)
	if len(name) > 240 {
		name = fmt.Sprintf("%.170s-%x", name, sha256.Sum256([]byte(host)))
	}
	return "hosts/" + name + ".log"
}

// Abandoned returns the runs under dir whose process died before End. The
// caller now holds them, and must End each.
func Abandoned(dir string) ([]*Run, error) {
	entries, err := os.ReadDir(filepath.Join(dir, "runs"))
	var runs []*Run
	for _, entry := range entries {
		r := &Run{ID: entry.Name(), Dir: filepath.Join(dir, "runs", entry.Name())}
		r.live = flock.New(filepath.Join(r.Dir, liveName), flock.SetFlag(os.O_RDONLY))
		if held, _ := r.live.TryLock(); held {
			runs = append(runs, r)
		}
	}
	return runs, err
}
