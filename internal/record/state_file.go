package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bridge/internal/system/store"
)

const (
	stateName = "status.json"
	lockWait  = 30 * time.Second
)

// ReadState returns the state in a folder, which is empty before the first run.
// It includes what runs that died had found.
func ReadState(dir string) (*State, error) {
	s, err := readState(dir)
	if err == nil {
		s.addDeadRuns(dir)
	}
	return s, err
}

func readState(dir string) (*State, error) {
	var s State
	err := store.Read(filepath.Join(dir, stateName), &s)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return &s, nil
}

// UpdateState lets change edit the state in a folder, one process at a time.
// A damaged file is begun afresh with a warning, since the next run refills it.
func UpdateState(dir string, warn func(string), change func(*State)) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "status.lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	file := filepath.Join(dir, stateName)
	s, err := readState(dir)
	if errors.As(err, new(*fs.PathError)) || errors.As(err, new(*store.NewerError)) {
		return err
	} else if err != nil {
		s = &State{}
		warn(file + " was damaged, so bridge status starts afresh")
	}
	dead := s.addDeadRuns(dir)
	change(s)
	if err := store.Write(file, s); err != nil {
		return err
	}
	for _, file := range dead {
		if err := os.RemoveAll(file); err != nil {
			return err
		}
	}
	return nil
}
