package bundle

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"bridge/internal/code/checkout"
	"bridge/internal/text/plain"
)

// maxWarnings keeps a folder full of copies from hiding a run's other warnings.
const maxWarnings = 20

// A Source is a folder on the bastion, and where it goes in the tree.
type Source struct {
	Dir, As string
	// ServesTargets is set for a folder whose master served the target of every
	// symlink, as Salt's does. Puppet's serves a link under files/ as a link.
	ServesTargets bool
	// Guarded is set if whoever sends the tree keeps its Suspects from hosts.
	Guarded bool
	// KeepsExits is set if the tree is read on the bastion, by a user who has rights of its own.
	// A link to what is restricted then stays a link.
	KeepsExits bool
}

// An entry is a folder, file or symlink of a tree.
type entry struct {
	Path    string // within the tree
	RawPath []byte `json:",omitempty"` // Path, if it is not UTF-8
	Mode    fs.FileMode
	Stat    stamp
	Sum     string // of the content or the link's target
	Key     string `json:",omitempty"` // its keySum
	Sign    Sign   `json:",omitempty"`
	// Offset and Length locate the entry in the pack.
	Offset, Length int64

	source string // its path on the bastion, in which only lent symlinks are left unresolved
	via    string // the symlink on the bastion that brings it into the code, if one does
	link   string // a symlink's target on hosts
}

// A stamp changes whenever a file does.
type stamp struct {
	Inode         uint64
	Size, Changed int64
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Size, st.Ctim.Nano()} }

// A scanner lists sources. Every run waits for it, so it asks for each file
// relative to its open folder.
type scanner struct {
	private   *private
	lent      map[fileID]bool
	entries   []entry
	left      map[string]string // what does not ship, with the private path that is the reason
	checkouts []checkout.Checkout
	notes     []string

	source     Source
	top        unix.Stat_t // of that source
	roots      []root      // the source, and then each link's target that is being listed
	innerLinks []entry
	linked     struct{ files, bytes int64 }
}

// scan lists the sources, at a moment when git was not changing them.
func scan(ctx context.Context, opts Options) (*scanner, error) {
	s := &scanner{private: findPrivate(opts.Private), lent: map[fileID]bool{}, left: map[string]string{}}
	for _, link := range opts.Lent {
		var st unix.Stat_t
		if unix.Lstat(link, &st) == nil {
			s.lent[identify(&st)] = true
		}
	}
	err := s.addSources(opts.Sources)
	for _, c := range s.checkouts {
		if waited, err := c.Await(ctx); err != nil {
			return nil, err
		} else if waited {
			return nil, errChanging
		}
	}
	return s, err
}

func (s *scanner) addSources(sources []Source) error {
	for _, source := range sources {
		dir, err := realPath(source.Dir)
		if err != nil {
			return err
		}
		if err := unix.Stat(dir, &s.top); err != nil {
			return &fs.PathError{Op: "stat", Path: source.Dir, Err: err}
		}
		if s.private.paths[identify(&s.top)] != "" {
			return fmt.Errorf("%s is both code, which every host receives, and private data; give the private data a folder of its own", source.Dir)
		}
		s.source = source
		if err := s.addRoot(root{source: dir, path: source.As}, &s.top); err != nil {
			return err
		}
	}
	return s.checkInnerLinks()
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (s *scanner) addRoot(r root, st *unix.Stat_t) error {
	if c, ok := checkout.Holding(r.source); ok {
		s.checkouts = append(s.checkouts, c)
	}
	s.roots = append(s.roots, r)
	defer func() { s.roots = s.roots[:len(s.roots)-1] }()
	return s.add(r.source, r.path, st)
}

func (s *scanner) add(source, path string, st *unix.Stat_t) error {
	if original := s.private.paths[identify(st)]; original != "" {
		s.left[source] = original
		return nil
	}
	e := entry{Path: path, Mode: fs.FileMode(st.Mode).Perm(), Stat: stampOf(st), source: source}
	if len(s.roots) > 1 {
		e.via = s.roots[1].link
		if err := s.checkLinked(source, st); err != nil {
			return err
		}
	}
	switch st.Mode & unix.S_IFMT { // sockets and devices are not code
	case unix.S_IFREG:
		s.entries = append(s.entries, e)
	case unix.S_IFLNK:
		e.Mode |= fs.ModeSymlink
		return s.addLink(e, identify(st))
	case unix.S_IFDIR:
		e.Mode, e.Stat = e.Mode|fs.ModeDir, stamp{}
		s.entries = append(s.entries, e)
		return s.addChildren(source, path, identify(st))
	}
	return nil
}

func (s *scanner) addChildren(source, path string, id fileID) error {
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
		child := source + "/" + name
		if name == ".git" {
			if c, ok := checkout.At(source); ok {
				s.checkouts = append(s.checkouts, c)
			}
			continue
		}
		err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil && s.lent[identify(&st)] {
			if err = unix.Fstatat(fd, name, &st, 0); errors.Is(err, fs.ErrNotExist) {
				continue // the live checkout has lost it since
			}
		}
		if err != nil {
			return &fs.PathError{Op: "lstat", Path: child, Err: err}
		}
		original := s.private.backedUpAs(id, name)
		if original != "" && s.private.paths[identify(&st)] == "" {
			s.withhold(child, "a backup of "+original)
		} else if err := s.add(child, path+"/"+name, &st); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) withhold(source, what string) {
	s.left[source] = what
	s.warn("%s is %s, which is private, so no host receives it; remove it from the code", source, what)
}

func (s *scanner) warn(format string, args ...any) {
	s.notes = append(s.notes, plain.Line(fmt.Sprintf(format, args...)))
}

func (s *scanner) warnings() []string {
	if len(s.notes) <= maxWarnings {
		return s.notes
	}
	more := plain.Count(len(s.notes)-maxWarnings, "more warning")
	return append(s.notes[:maxWarnings], fmt.Sprintf("the code has %s of these kinds; mend those above to see them", more))
}

// fingerprint changes with anything that a snapshot or its warnings depend on,
// except git's HEAD.
func (s *scanner) fingerprint() string {
	sum := sha256.New()
	var row []byte
	for _, entries := range [][]entry{s.entries, s.private.files} {
		for _, e := range entries {
			row = append(append(append(append(row[:0], e.Path...), 0), e.link...), 0)
			for _, n := range []uint64{uint64(e.Mode), e.Stat.Inode, uint64(e.Stat.Size), uint64(e.Stat.Changed)} {
				row = binary.LittleEndian.AppendUint64(row, n)
			}
			sum.Write(row)
		}
	}
	fmt.Fprint(sum, packLayout, s.checkouts, s.notes, s.source.Guarded, s.source.KeepsExits)
	return shortSum(sum)
}
