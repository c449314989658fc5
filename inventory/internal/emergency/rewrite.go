package emergency

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"bridge/internal/text/textfile"
)

const lockTimeout = 30 * time.Second

// lockFolderOf locks the folder of a file. The folder outlives each version of the
// file, and this way it gains no lock file that Ansible would read as a source.
func lockFolderOf(file string) (io.Closer, error) {
	lock := flock.New(filepath.Dir(file), flock.SetFlag(os.O_RDONLY))
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

// Rewrite edits the emergency file under a lock, and keeps its owner and mode.
func Rewrite(file string, edit func(text []byte) ([]byte, error)) error {
	if file == "" {
		return errors.New("there is no emergency file; name one in inventory.emergency")
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	lock, err := lockFolderOf(file)
	if err != nil {
		return fmt.Errorf("cannot lock the folder of %s: %w; edit the file by hand", file, err)
	}
	defer lock.Close()
	text, err := textfile.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the emergency file: %w; run this as its owner", err)
	}
	edited, err := edit(text)
	if err != nil || bytes.Equal(edited, text) {
		return err
	}
	if err := replace(file, edited); err != nil {
		return fmt.Errorf("cannot write the emergency file: %w; run this as its owner, and check that the disk has room", err)
	}
	return nil
}

func replace(file string, data []byte) error {
	f, err := os.OpenFile(file, os.O_WRONLY, 0) // only those who may write the file may replace it
	if errors.Is(err, fs.ErrNotExist) {
		return renameio.WriteFile(file, data, 0o644, renameio.WithTempDir(filepath.Dir(file)))
	} else if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if replaceAtomically(file, data, info) == nil {
		return nil
	}
	// Write in place instead. A user who is only in the file's group cannot give a new
	// file the same owner, and a full disk has no room for a second file.
	if _, err := f.Write(data); err != nil {
		return err
	}
	return cmp.Or(f.Truncate(int64(len(data))), f.Sync())
}

func replaceAtomically(file string, data []byte, old fs.FileInfo) error {
	next, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)))
	if err != nil {
		return err
	}
	defer func() { _ = next.Cleanup() }() // at worst a dotfile stays, which no inventory reads
	owner := old.Sys().(*syscall.Stat_t)
	_, err = next.Write(data)
	if err := cmp.Or(err, next.Chown(int(owner.Uid), int(owner.Gid)), next.Chmod(old.Mode())); err != nil {
		return err
	}
	return next.CloseAtomicallyReplace()
}
