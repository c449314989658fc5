package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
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

func identify(info fs.FileInfo) (fileID, stamp) {
	st := info.Sys().(*syscall.Stat_t)
	return fileID{st.Dev, st.Ino}, stamp{st.Ino, st.Size, st.Ctim.Nano()}
}

// A scanner lists sources. It knows private files by identity, so that no
// spelling of a path and no link brings one back in.
type scanner struct {
	private map[fileID]bool
	entries []entry
}

func scan(sources []Source, private []string) ([]entry, error) {
	s := scanner{private: map[fileID]bool{}}
	for _, path := range private {
		if info, err := os.Stat(path); err == nil {
			id, _ := identify(info)
			s.private[id] = true
		}
	}
	for _, source := range sources {
		info, err := os.Stat(source.Dir)
		if err != nil {
			return nil, err
		}
		if id, _ := identify(info); s.private[id] {
			return nil, fmt.Errorf("%s is both code, which every host receives, and private data; give the private data a folder of its own", source.Dir)
		}
		if err := s.add(source.Dir, source.As, info); err != nil {
			return nil, err
		}
	}
	return s.entries, nil
}

func (s *scanner) add(source, path string, info fs.FileInfo) error {
	id, stat := identify(info)
	mode := info.Mode() & (fs.ModeType | fs.ModePerm)
	switch {
	case s.private[id]:
		return nil
	case mode.IsRegular(), mode.Type() == fs.ModeSymlink:
		s.entries = append(s.entries, entry{Path: path, Mode: mode, Stat: stat, source: source})
		return nil
	case !mode.IsDir():
		return nil // sockets and devices are not code
	}
	s.entries = append(s.entries, entry{Path: path, Mode: mode, source: source})
	children, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, child := range children {
		if child.Name() == ".git" {
			continue
		}
		info, err := child.Info()
		if err != nil {
			return err
		}
		if err := s.add(filepath.Join(source, child.Name()), path+"/"+child.Name(), info); err != nil {
			return err
		}
	}
	return nil
}
