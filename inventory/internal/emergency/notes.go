package emergency

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"bridge/internal/system/store"
)

// Notes record which machines each rule that disables has matched, so that a
// machine stays disabled when it is renamed. They are kept in a file of their own.
type Notes struct {
	store.Versioned
	Entries map[string]map[string]string `json:"entries"` // by rule and machine, the name that it had
}

// A NoteChange records that a rule matches a machine under a name. If the name is
// empty, it removes the machine from the rule's notes.
type NoteChange struct{ Rule, Machine, Name string }

// ErrNotesHidden is the error for a user who may only look at the fleet, and cannot read the notes.
var ErrNotesHidden = errors.New("disabled hosts that were renamed are not known")

// ReadNotes returns the bytes of a file of notes, or nil if it does not exist.
// Callers can match ErrNotesHidden.
func ReadNotes(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return data, nil
	case errors.Is(err, fs.ErrPermission) && unix.Access(filepath.Dir(file), unix.W_OK) != nil:
		// A run has to write to that folder, so this user cannot start one.
		return nil, fmt.Errorf("%w: %w", ErrNotesHidden, err)
	}
	return nil, fmt.Errorf("cannot tell which machines are disabled: %w; give it the owner of its folder", err)
}

// DecodeNotes parses what ReadNotes returned.
func DecodeNotes(file string, data []byte) (*Notes, error) {
	m := &Notes{}
	var err error
	if data != nil {
		err = store.Decode(file, data, m)
	}
	if m.Entries == nil {
		m.Entries = map[string]map[string]string{}
	}
	return m, err
}

// SaveNotes changes a file of notes under a lock.
func SaveNotes(file string, changes []NoteChange) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		return err
	}
	lock, err := lockFolderOf(file)
	if err != nil {
		return err
	}
	defer lock.Close()
	data, err := ReadNotes(file)
	if err != nil {
		return err
	}
	m, err := DecodeNotes(file, data)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if m.Entries[c.Rule] == nil {
			m.Entries[c.Rule] = map[string]string{}
		}
		m.Entries[c.Rule][c.Machine] = c.Name
		if c.Name == "" {
			delete(m.Entries[c.Rule], c.Machine)
		}
		if len(m.Entries[c.Rule]) == 0 {
			delete(m.Entries, c.Rule)
		}
	}
	return store.Write(file, m)
}
