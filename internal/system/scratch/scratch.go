// Package scratch makes private temporary folders that do not pile up when a
// process is killed.
package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A Dir is a folder that is locked for as long as its process lives.
type Dir struct {
	Path string
	lock *os.File
}

// New makes a folder in parent, and removes those with the same prefix that
// dead processes have left there.
func New(parent, prefix string) (*Dir, error) {
	others, _ := filepath.Glob(filepath.Join(parent, prefix+"*"))
	for _, path := range others {
		// A folder that is less than a minute old may belong to a process that is about to lock
		// it.
		info, err := os.Lstat(path)
		if err == nil && time.Since(info.ModTime()) > time.Minute {
			if abandoned, err := lock(path); err == nil {
				_ = abandoned.Remove() // it may be another user's
			}
		}
	}
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	return lock(path)
}

func lock(path string) (*Dir, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Dir{path, file}, nil
}

// Remove deletes the folder and all that is in it.
func (d *Dir) Remove() error { return errors.Join(os.RemoveAll(d.Path), d.lock.Close()) }
