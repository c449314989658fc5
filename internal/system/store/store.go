// Package store keeps JSON files under state_dir and log_dir. Each carries a
// format number, and is not readable by others.
package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Format is the newest format that this version reads, and the one it writes.
const Format = 1

// Versioned is embedded in every stored type.
type Versioned struct {
	Format int `json:"format"`
}

func (v *Versioned) format() *int { return &v.Format }

// A Document is a pointer to a struct that embeds Versioned.
type Document interface{ format() *int }

// A Migrator is a Document that earlier releases wrote differently.
type Migrator interface {
	// Migrate is called after each read. It leaves a current document as it is.
	Migrate()
}

// A NewerError reports a file from a later version of bridge. Callers leave
// such a file alone.
type NewerError struct {
	Path   string
	Format int
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("%s has format %d and this bridge reads up to %d; upgrade bridge, or move the file away", e.Path, e.Format, Format)
}

// IsNewer reports whether an error is a *NewerError.
func IsNewer(err error) bool {
	_, newer := errors.AsType[*NewerError](err)
	return newer
}

// Read fills doc from a file. Callers can match fs.ErrNotExist and *NewerError.
func Read(path string, doc Document) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return Decode(path, data, doc)
}

// Decode is like Read, for bytes that have been read already. Errors call the file name.
func Decode(name string, data []byte, doc Document) error {
	err := json.Unmarshal(data, doc)
	format := *doc.format()
	if err != nil { // a newer format need not fit doc
		var header Versioned
		_ = json.Unmarshal(data, &header)
		format = header.Format
	}
	switch {
	case format > Format:
		return &NewerError{name, format}
	case err != nil:
		return fmt.Errorf("%s is damaged: %w; move it away", name, err)
	}
	if old, ok := doc.(Migrator); ok {
		old.Migrate()
	}
	return nil
}

// Write replaces a file with doc atomically, making its folder if need be.
func Write(path string, doc Document) error {
	return write(path, doc, func(path string, data []byte, mode os.FileMode) error {
		return renameio.WriteFile(path, data, mode, renameio.WithTempDir(filepath.Dir(path)))
	})
}

// Create is like Write, but leaves an existing file as it is.
func Create(path string, doc Document) error {
	return write(path, doc, func(path string, data []byte, mode os.FileMode) error {
		draft := path + "." + rand.Text()
		defer os.Remove(draft)
		if err := renameio.WriteFile(draft, data, mode, renameio.WithTempDir(filepath.Dir(path))); err != nil {
			return err
		}
		if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

// WriteCheaply is like Write, for a file that is safe to lose. It does not wait for the disk, so a
// crash can leave the file damaged.
func WriteCheaply(path string, doc Document) error { return write(path, doc, os.WriteFile) }

func write(path string, doc Document, writeFile func(string, []byte, os.FileMode) error) error {
	*doc.format() = Format
	data, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return writeFile(path, append(data, '\n'), 0o640)
}
