package refs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
}

func (p *Pin) String() string {
	const minute = "2006-01-02 15:04 UTC"
	until := "until it is unpinned"
	if !p.Until.IsZero() {
		until = "until " + p.Until.UTC().Format(minute)
	}
	return fmt.Sprintf("to %s: %s; by %s; since %s; %s", p.Ref, p.Reason, p.By, p.Since.UTC().Format(minute), until)
}

type storedPins struct {
	store.Versioned
	Pins []*Pin `json:"pins"`
}

// ReadPins returns the pins that have not ended. Where two match a host, the later one holds.
func ReadPins(stateDir string, now time.Time) ([]*Pin, error) {
	var stored storedPins
	err := store.Read(filepath.Join(stateDir, pinsFile), &stored)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot tell which hosts are pinned: %w", err)
	}
	return slices.DeleteFunc(stored.Pins, func(p *Pin) bool { return p == nil || !p.Until.IsZero() && !p.Until.After(now) }), nil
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
	pins, err := ReadPins(stateDir, time.Now())
	if err == nil {
		pins, err = change(pins)
	}
	if err != nil {
		return err
	}
	return store.Write(filepath.Join(stateDir, pinsFile), &storedPins{Pins: append([]*Pin{}, pins...)})
}
