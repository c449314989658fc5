package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bridge/internal/system/store"
	"bridge/internal/text/plain"
)

const refusalName = "refusal.json"

// A Refusal says why the last run-all could not start. It has a file of its own,
// since the reason may be that the state cannot be written.
type Refusal struct {
	store.Versioned
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
}

// NewRefusal returns the refusal for an error that is masked already.
func NewRefusal(err error, now time.Time) *Refusal {
	return &Refusal{At: now, Reason: plain.Clip(strings.Join(strings.Fields(err.Error()), " "), maxStateReason)}
}

// Save stores the refusal in the state's folder, or else in the logs'.
func (r *Refusal) Save(stateDir, logDir string) error {
	fallback := filepath.Join(logDir, refusalName)
	if err := store.Write(filepath.Join(stateDir, refusalName), r); err != nil {
		return store.Write(fallback, r)
	}
	if logDir != stateDir {
		_ = os.Remove(fallback) // there is seldom one
	}
	return nil
}

// ReadRefusal returns the stored refusal, or nil.
func ReadRefusal(stateDir, logDir string) *Refusal {
	for _, dir := range []string{logDir, stateDir} {
		var r Refusal
		if store.Read(filepath.Join(dir, refusalName), &r) == nil {
			return &r
		}
	}
	return nil
}

// ClearRefusal removes the stored refusal, if there is one.
func ClearRefusal(stateDir, logDir string) error {
	for _, dir := range []string{logDir, stateDir} {
		err := os.Remove(filepath.Join(dir, refusalName))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
