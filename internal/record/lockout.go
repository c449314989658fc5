package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bridge/internal/system/store"
)

// A Lockout says that a host did not let bridge in again after its turn in a play.
// Each has a file of its own, since a kick may run beside another run.
type Lockout struct {
	store.Versioned
	Host     string `json:"host"`
	Playbook string `json:"playbook"`
	File     string `json:"file"` // of the playbook
	Play     string `json:"play"`
	// Namesakes counts the earlier plays of that name, and Definition is a digest of the play's hosts and action.
	Namesakes  int       `json:"namesakes"`
	Definition string    `json:"definition"`
	Step       string    `json:"step"`
	Ref        string    `json:"ref,omitempty"`
	Run        string    `json:"run"`
	At         time.Time `json:"at"`
	// Holds is set if the play is not to run on the hosts of Ref.
	Holds bool `json:"holds"`
}

// Remedy says what ends a hold.
func (l Lockout) Remedy() string {
	return fmt.Sprintf("mend what the play gives %s, or let it run again with bridge kick HOST", l.Host)
}

// name returns a lock-out's path, without an ending.
func (l Lockout) name(stateDir string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q %q", l.File, l.Play, l.Namesakes, l.Ref, l.Host))
	return filepath.Join(stateDir, "lockouts", fmt.Sprintf("%x", sum[:8]))
}

// InputsFolder returns where the inputs of the host's turn are kept.
func (l Lockout) InputsFolder(stateDir string) string { return l.name(stateDir) + ".inputs" }

// Save stores a lock-out, in the place of any other of its host, play and ref.
func (l Lockout) Save(stateDir string) error { return store.Write(l.name(stateDir)+".json", &l) }

// Remove forgets a lock-out, and its inputs.
func (l Lockout) Remove(stateDir string) error {
	return errors.Join(os.RemoveAll(l.name(stateDir)+".json"), os.RemoveAll(l.InputsFolder(stateDir)))
}

// Lockouts returns the stored lock-outs, as far as they can be read.
func Lockouts(stateDir string) (found []Lockout, problem error) {
	folder := filepath.Join(stateDir, "lockouts")
	names, _ := fs.Glob(os.DirFS(folder), "*.json") // the pattern is sound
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

// Holds returns the lock-outs that keep a play from running, the oldest first.
func Holds(stateDir string) ([]Lockout, error) {
	all, err := Lockouts(stateDir)
	slices.SortFunc(all, func(a, b Lockout) int { return a.At.Compare(b.At) })
	return slices.DeleteFunc(all, func(l Lockout) bool { return !l.Holds }), err
}
