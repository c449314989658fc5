package trigger

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bridge/internal/record"
	"bridge/internal/site/config"
	"bridge/internal/system/store"
)

// A LockedError says who holds the bastion's run lock.
type LockedError struct {
	store.Versioned
	Command string    `json:"command"`
	User    string    `json:"user"`
	PID     int       `json:"pid"`
	Since   time.Time `json:"since"`
}

func (e *LockedError) Error() string {
	return "another run holds the lock: " + e.Holder() + "; wait for it, or use bridge kick for a few hosts"
}

// Holder describes the run that holds the lock.
func (e *LockedError) Holder() string {
	if e.PID == 0 {
		return "a run that has only just begun"
	}
	return fmt.Sprintf("%s, process %d, started by %s at %s", e.Command, e.PID, e.User, e.Since.Format(time.RFC3339))
}

// lock takes the bastion's run lock, or returns a *LockedError. It is a kernel
// lock, so it frees itself if the process dies.
func lock(cfg *config.Config, command string) (unlock func(), err error) {
	if err := os.MkdirAll(cfg.StateDir, 0o750); err != nil {
		return nil, fmt.Errorf("%w; run bridge as root, or set state_dir", err)
	}
	file, holderFile := flock.New(filepath.Join(cfg.StateDir, "run.lock")), filepath.Join(cfg.StateDir, "run-lock.json")
	if held, err := file.TryLock(); err != nil {
		return nil, fmt.Errorf("%w; run bridge as root, or set state_dir", err)
	} else if !held {
		var holder LockedError
		_ = store.Read(holderFile, &holder) // the holder may not have written it yet
		return nil, &holder
	}
	unlock = func() {
		os.Remove(holderFile)
		file.Close()
	}
	holder := LockedError{Command: command, User: record.Operator(), PID: os.Getpid(), Since: time.Now().UTC().Truncate(time.Second)}
	if err := store.Write(holderFile, &holder); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
