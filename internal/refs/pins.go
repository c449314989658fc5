package refs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"bridge/internal/store"
)

const pinsFile = "pins.json"

// A Pin gives the hosts of a pattern a ref in every run.
type Pin struct {
	Pattern string    `json:"pattern"`
	Except  []string  `json:"except,omitempty"` // the IDs of hosts that have been unpinned from it
	Ref     string    `json:"ref"`
	Reason  string    `json:"reason"`
	By      string    `json:"by"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
	// Run is set if that run made the pin, in rolling back the commit From. Its Pattern is
	// then one host's ID, and it ends when the live checkout has a newer commit.
	Run  string `json:"run,omitempty"`
	From string `json:"from,omitempty"`
	Told bool   `json:"told,omitempty"` // a whole run has said that it has ended
}

const minute = "2006-01-02 15:04 UTC"

// Ended reports whether the pin's time has passed.
func (p *Pin) Ended(now time.Time) bool { return !p.Until.IsZero() && !p.Until.After(now) }

func (p *Pin) String() string {
	until := "until it is unpinned"
	if p.Run != "" {
		until = "until the live checkout has a commit newer than " + Short(p.From)
	} else if !p.Until.IsZero() {
		until = "until " + p.Until.UTC().Format(minute)
	}
	return fmt.Sprintf("to %s: %s; by %s; since %s; %s", Short(p.Ref), p.Reason, p.By, p.Since.UTC().Format(minute), until)
}

// Ending describes a pin that has ended.
func (p *Pin) Ending() string {
	if p.Run != "" {
		return fmt.Sprintf("the rollback to %s by run %s ended, since the live checkout has a commit newer than %s", Short(p.Ref), p.Run, Short(p.From))
	}
	return fmt.Sprintf("the pin to %s ended at %s: %s; by %s", Short(p.Ref), p.Until.UTC().Format(minute), p.Reason, p.By)
}

var wholeCommit = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// Short returns a ref as people read it: a commit has the length that it has in a revision.
func Short(ref string) string {
	if wholeCommit.MatchString(ref) {
		return ref[:10]
	}
	return ref
}

type storedPins struct {
	store.Versioned
	Pins []*Pin `json:"pins"`
}

// ReadPins returns the pins, also those that have lately ended. Where two that have
// not match a host, the later one holds.
func ReadPins(stateDir string) ([]*Pin, error) {
	var stored storedPins
	err := store.Read(filepath.Join(stateDir, pinsFile), &stored)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot tell which hosts are pinned: %w", err)
	}
	return slices.DeleteFunc(stored.Pins, func(p *Pin) bool { return p == nil }), nil
}

// PinsText returns the pins as they are stored, to tell whether they have changed.
func PinsText(stateDir string) []byte {
	text, _ := os.ReadFile(filepath.Join(stateDir, pinsFile)) // ReadPins has the error
	return text
}

// UpdatePins stores what change makes of the pins, one process at a time.
func UpdatePins(ctx context.Context, stateDir string, change func([]*Pin) ([]*Pin, error)) error {
	if err := os.MkdirAll(stateDir, 0o750); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(stateDir, "pins.lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	pins, err := ReadPins(stateDir)
	if err == nil {
		pins, err = change(pins)
	}
	if err != nil {
		return err
	}
	return store.Write(filepath.Join(stateDir, pinsFile), &storedPins{Pins: append([]*Pin{}, pins...)})
}
