package transfer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Source is a file or a folder on the bastion, as it was at one moment.
type Source struct {
	items []item // each folder before what it holds
}

// An item is one file, folder or symlink of a Source.
type item struct {
	path     string // on the bastion
	relative string // to the source, which is itself "."
	info     fs.FileInfo
	sum      string // of a file
	target   string // of a symlink
}

// ReadSource lists a file or a folder, and hashes its files. It follows a
// symlink only if that is the source itself.
func ReadSource(name string) (*Source, error) {
	root, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist on the bastion; correct the path", name)
	} else if err != nil {
		return nil, err
	}
	s := &Source{}
	err = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		it := item{path: path, info: info}
		switch {
		case err != nil:
			return err
		case len(s.items) == MaxFiles:
			return fmt.Errorf("%s holds more than the limit of %d files; copy an archive of it", name, MaxFiles)
		case info.Mode().Type() == fs.ModeSymlink:
			it.target, err = os.Readlink(path)
		case !info.Mode().IsRegular() && !info.IsDir():
			return fmt.Errorf("%s is not a file, a folder or a symlink; leave it out", path)
		}
		it.relative, _ = filepath.Rel(root, path)
		s.items = append(s.items, it)
		return err
	})
	for i := 0; i < len(s.items) && err == nil; i++ {
		if s.items[i].info.Mode().IsRegular() {
			err = s.items[i].hash()
		}
	}
	return s, err
}

// Info describes the source itself.
func (s *Source) Info() fs.FileInfo { return s.items[0].info }

// Sum returns the hash of a Source that is one file.
func (s *Source) Sum() string { return s.items[0].sum }

func (it *item) hash() error {
	file, err := os.Open(it.path)
	if err != nil {
		return err
	}
	defer file.Close()
	it.sum, err = sumOf(file)
	if err != nil {
		return err
	}
	read, err := file.Seek(0, io.SeekCurrent)
	if err != nil || read != it.info.Size() {
		return it.errChanged()
	}
	return it.unchanged(file)
}

// unchanged returns an error unless an open file is the one that was listed.
func (it *item) unchanged(file *os.File) error {
	now, err := file.Stat()
	if err != nil || !os.SameFile(now, it.info) || now.Size() != it.info.Size() || !now.ModTime().Equal(it.info.ModTime()) {
		return it.errChanged()
	}
	return nil
}

func (it *item) errChanged() error {
	return fmt.Errorf("%s changed on the bastion while bridge read it; run again once it is written", it.path)
}
