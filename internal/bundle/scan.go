package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// A Source is a folder on the bastion, and where it goes in the tree.
type Source struct{ Dir, As string }

// An entry is a folder, file or symlink of a tree.
type entry struct {
	Path string // within the tree
	Mode fs.FileMode
	Stat stamp
	Sum  string // of the content or the link's target
	// Offset and Length locate the entry in the pack.
	Offset, Length int64

	source string
}

// A stamp changes whenever a file does.
type stamp struct {
	Inode         uint64
	Size, Changed int64
}

type fileID struct{ device, inode uint64 }

func identify(st *unix.Stat_t) fileID { return fileID{st.Dev, st.Ino} }

// A scanner lists sources. It knows private files by identity, so that no
// spelling of a path and no link brings one back in. Every run waits for it, so
// it asks for each file relative to its open folder.
type scanner struct {
	private map[fileID]bool
	entries []entry
}

func scan(sources []Source, private []string) ([]entry, error) {
	s := scanner{private: map[fileID]bool{}}
	var st unix.Stat_t
	for _, path := range private {
		if unix.Stat(path, &st) == nil {
			s.private[identify(&st)] = true
		}
	}
	for _, source := range sources {
		if err := unix.Stat(source.Dir, &st); err != nil {
			return nil, &fs.PathError{Op: "stat", Path: source.Dir, Err: err}
		}
		if s.private[identify(&st)] {
			return nil, fmt.Errorf("%s is both code, which every host receives, and private data; give the private data a folder of its own", source.Dir)
		}
		if err := s.add(source.Dir, source.As, &st); err != nil {
			return nil, err
		}
	}
	return s.entries, nil
}

func (s *scanner) add(source, path string, st *unix.Stat_t) error {
	if s.private[identify(st)] {
		return nil
	}
	e := entry{Path: path, Mode: fs.FileMode(st.Mode).Perm(), Stat: stamp{st.Ino, st.Size, st.Ctim.Nano()}, source: source}
	switch st.Mode & unix.S_IFMT { // sockets and devices are not code
	case unix.S_IFREG:
		s.entries = append(s.entries, e)
	case unix.S_IFLNK:
		e.Mode |= fs.ModeSymlink
		s.entries = append(s.entries, e)
	case unix.S_IFDIR:
		e.Mode, e.Stat = e.Mode|fs.ModeDir, stamp{}
		s.entries = append(s.entries, e)
		return s.addChildren(source, path)
	}
	return nil
}

func (s *scanner) addChildren(source, path string) error {
	fd, err := unix.Open(source, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: source, Err: err}
	}
	dir := os.NewFile(uintptr(fd), source)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(names)
	var st unix.Stat_t
	for _, name := range names {
		if name == ".git" {
			continue
		}
		if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return &fs.PathError{Op: "lstat", Path: source + "/" + name, Err: err}
		}
		if err := s.add(source+"/"+name, path+"/"+name, &st); err != nil {
			return err
		}
	}
	return nil
}
