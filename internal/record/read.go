package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"

	"bridge/internal/system/store"
	"bridge/logrotate"
)

// A missingError says which run there is not. It matches fs.ErrNotExist.
type missingError string

func (e missingError) Error() string { return string(e) }
func (e missingError) Unwrap() error { return fs.ErrNotExist }

// Read returns the record of a run under logDir, plain or compressed. An empty
// id or "latest" is the newest. A run whose process died is Interrupted.
// Callers can match fs.ErrNotExist and *store.NewerError.
func Read(logDir, id string) (*Run, error) {
	if id == "" || id == "latest" {
		for r, err := range History(logDir) {
			return r, err
		}
		return nil, missingError(logDir + " holds no run yet; start one with bridge run-all")
	}
	live := logrotate.Live(logDir, id) // asked first, since a run that ends saves its record first
	file, err := logrotate.Open(logDir, id, FileName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingError(fmt.Sprintf("%s holds no run %q; bridge runs lists those that are kept", logDir, id))
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	var r Run
	if err := store.Decode(filepath.Join(logDir, "runs", id, FileName), data, &r); err != nil {
		return nil, err
	}
	if r.Status == Running && !live {
		r.Status = Interrupted
	}
	if r.Finished.IsZero() {
		if progress, err := logrotate.Open(logDir, id, ProgressName); err == nil {
			defer progress.Close()
			r.addProgress(progress)
		}
	}
	return &r, nil
}

// History yields the runs under logDir, newest first, reading each as it is
// asked for. One that cannot be read yields its error, and the rest follow.
func History(logDir string) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		ids, err := logrotate.List(logDir)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, id := range slices.Backward(ids) {
			r, err := Read(logDir, id)
			if errors.Is(err, fs.ErrNotExist) { // only just begun, or only just removed
				continue
			}
			if !yield(r, err) {
				return
			}
		}
	}
}
