package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bridge/internal/store"
)

// A Lockout says that a host did not let bridge in again after its turn in a play.
// Each has a file of its own, since a kick may run beside another run.
type Lockout struct {
	store.Versioned
	Host     string    `json:"host"`
	Playbook string    `json:"playbook"`
	File     string    `json:"file"` // of the playbook
	Play     string    `json:"play"`
	PlayID   string    `json:"play_id"`
	Step     string    `json:"step"`
	Ref      string    `json:"ref,omitempty"`
	Run      string    `json:"run"`
	At       time.Time `json:"at"`
	// Holds is set if the play is not to run on the hosts of Ref.
	Holds bool `json:"holds"`
}

// Remedy says what ends a hold.
func (l Lockout) Remedy() string {
	return fmt.Sprintf("mend what the play gives %s, or let it run again with bridge kick HOST", l.Host)
}

func lockoutFolder(stateDir, playID string) string {
	sum := sha256.Sum256([]byte(playID))
	return filepath.Join(stateDir, "lockouts", fmt.Sprintf("%x", sum[:8]))
}

// InputsFolder returns where the inputs of the host's turn are kept.
func (l Lockout) InputsFolder(stateDir string) string {
	return filepath.Join(lockoutFolder(stateDir, l.PlayID), url.PathEscape(l.Host)+".inputs")
}

func (l Lockout) file(stateDir string) string {
	return filepath.Join(lockoutFolder(stateDir, l.PlayID), url.PathEscape(l.Host)+".json")
}

// Save stores a lock-out, in the place of any other of its host and play.
func (l Lockout) Save(stateDir string) error { return store.Write(l.file(stateDir), &l) }

// Remove forgets a lock-out, and its inputs.
func (l Lockout) Remove(stateDir string) error {
	return errors.Join(os.RemoveAll(l.file(stateDir)), os.RemoveAll(l.InputsFolder(stateDir)))
}

// LockoutsOf returns the stored lock-outs of a play.
func LockoutsOf(stateDir, playID string) ([]Lockout, error) {
	return readLockouts(lockoutFolder(stateDir, playID), "*.json")
}

// Lockouts returns the stored lock-outs of all plays.
func Lockouts(stateDir string) ([]Lockout, error) {
	return readLockouts(filepath.Join(stateDir, "lockouts"), "*/*.json")
}

// Holds returns the lock-outs that keep a play from running.
func Holds(stateDir string) ([]Lockout, error) {
	all, err := Lockouts(stateDir)
	return slices.DeleteFunc(all, func(l Lockout) bool { return !l.Holds }), err
}

func readLockouts(folder, pattern string) (found []Lockout, problem error) {
	names, _ := fs.Glob(os.DirFS(folder), pattern) // the pattern is sound
	for _, name := range names {
		var l Lockout
		if err := store.Read(filepath.Join(folder, name), &l); err == nil {
			found = append(found, l)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problem = err
		}
	}
	return found, problem
}
