package refs

import (
	"bytes"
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

	"bridge/internal/system/store"
	"bridge/internal/text/plain"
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
	// Run is the ID of the run that made the pin, if it did so to roll back the commit From.
	// Pattern is then one host's ID, and the pin ends when the live checkout has a newer commit.
	Run  string `json:"run,omitempty"`
	From string `json:"from,omitempty"`
	Told bool   `json:"told,omitempty"` // a whole run has reported that the pin ended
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

// Short cuts a full commit ID to ten digits, as in a revision. Any other ref stays as it is.
func Short(ref string) string {
	if wholeCommit.MatchString(ref) {
		return ref[:10]
	}
	return ref
}

type storedPins struct {
	store.Versioned
	Pins   []*Pin `json:"pins"`
	Serial int    `json:"serial,omitempty"` // goes up by one with each change
}

func readPins(dir string) (stored storedPins, _ error) {
	err := store.Read(filepath.Join(dir, pinsFile), &stored)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stored, fmt.Errorf("cannot tell which hosts are pinned: %w", err)
	}
	stored.Pins = slices.DeleteFunc(stored.Pins, func(p *Pin) bool { return p == nil })
	return stored, nil
}

// ReadPins returns the pins, including those that have lately ended. If two pins in force match a
// host, the later one wins. It fails if the copy in logDir shows that stateDir has lost changes,
// as after a restore.
func ReadPins(stateDir, logDir string) ([]*Pin, error) {
	// The copy is written last, so it is read first. Then a change under way cannot make it look
	// newer.
	copied, _ := readPins(logDir)
	stored, err := readPins(stateDir)
	if err != nil || copied.Serial <= stored.Serial {
		return stored.Pins, err
	}
	var changes []string
	for _, pin := range holdingOnlyIn(copied.Pins, stored.Pins) {
		changes = append(changes, fmt.Sprintf("%s was pinned %s", pin.Pattern, pin))
	}
	for _, pin := range holdingOnlyIn(stored.Pins, copied.Pins) {
		changes = append(changes, fmt.Sprintf("the pin of %s to %s was ended", pin.Pattern, Short(pin.Ref)))
	}
	if len(changes) == 0 {
		return stored.Pins, nil
	}
	file := filepath.Join(logDir, pinsFile)
	return nil, fmt.Errorf("%s has been lost or restored, and does not know that %s; to have the pins as they were, copy %s there, or to do without, remove that file",
		stateDir, plain.Some(changes), file)
}

// holdingOnlyIn returns the pins that are in force in the first list and not in the second.
func holdingOnlyIn(pins, others []*Pin) []*Pin {
	now, holding := time.Now(), map[string]bool{}
	key := func(p *Pin) string { return fmt.Sprint(p.Pattern, p.Except, p.Ref, p.Since.UnixNano()) }
	for _, pin := range others {
		holding[key(pin)] = !pin.Ended(now)
	}
	return slices.DeleteFunc(slices.Clone(pins), func(pin *Pin) bool { return pin.Ended(now) || holding[key(pin)] })
}

// PinsAreCopied reports whether the copy of the pins in logDir is up to date.
func PinsAreCopied(stateDir, logDir string) bool {
	return bytes.Equal(PinsText(stateDir), PinsText(logDir))
}

// PinsText returns the pins as they are stored, to tell whether they have changed.
func PinsText(stateDir string) []byte {
	text, _ := os.ReadFile(filepath.Join(stateDir, pinsFile)) // ReadPins reports any error
	return text
}

// UpdatePins calls change under a lock, and stores the result in stateDir with a copy in logDir.
// It starts from that copy if it is newer.
func UpdatePins(ctx context.Context, stateDir, logDir string, change func([]*Pin) ([]*Pin, error)) error {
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
	stored, err := readPins(stateDir)
	if copied, _ := readPins(logDir); copied.Serial > stored.Serial {
		stored = copied
	}
	if err == nil {
		stored.Pins, err = change(stored.Pins)
	}
	if err != nil {
		return err
	}
	stored.Pins, stored.Serial = append([]*Pin{}, stored.Pins...), stored.Serial+1
	if err := store.Write(filepath.Join(stateDir, pinsFile), &stored); err != nil {
		return err
	}
	_ = store.Write(filepath.Join(logDir, pinsFile), &stored) // the next whole run tries again
	return nil
}
