package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"

	"bridge/internal/system/fspath"
)

// A Snapshot is the file system that hosts receive. Its top holds each Source
// under its As. Symlinks are followed within the tree, and one that leads out
// of it leads to nothing.
var _ interface {
	fs.ReadFileFS
	fs.StatFS
} = (*Snapshot)(nil)

// An index finds the entries of a snapshot.
type index struct {
	entries  []entry
	byPath   map[string]*entry
	children map[string][]*entry
}

func (s *Snapshot) readIndex() (*index, error) {
	entries, err := readEntries(s.pack)
	if err != nil || checksum(s.pack) != s.checksum {
		os.Remove(filepath.Join(s.dir, summaryFile))
		return nil, fmt.Errorf("the bastion's packed copy of the code in %s is damaged; the next run packs it again, and if this recurs, check the bastion's disk", s.dir)
	}
	return newIndex(entries), nil
}

func newIndex(entries []entry) *index {
	x := &index{entries, byPath(entries), map[string][]*entry{}}
	x.byPath["."] = &entry{Path: ".", Mode: fs.ModeDir | 0o755}
	for i, e := range entries {
		folder := path.Dir(e.Path)
		x.children[folder] = append(x.children[folder], &entries[i])
	}
	return x
}

// Paths returns every folder, file and symlink of the tree, each folder before
// what it holds.
func (s *Snapshot) Paths() ([]string, error) {
	x, err := s.index()
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(x.entries))
	for i, e := range x.entries {
		paths[i] = e.Path
	}
	return paths, nil
}

// find returns the file or folder that a name leads to.
func (s *Snapshot) find(name string) (entry, error) { return s.walk(name, func(entry) {}) }

// walk is find, and calls passed for each entry on the way.
func (s *Snapshot) walk(name string, passed func(entry)) (entry, error) {
	x, err := s.index()
	if err != nil {
		return entry{}, err
	}
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return entry{}, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	at, notFound := x.byPath["."], &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	_, err = fspath.Walk(name, func(place, _ string) (string, error) {
		next, ok := x.byPath[place] // it has no path that is absolute, or above the top
		if !ok || !at.Mode.IsDir() {
			return "", notFound
		}
		passed(*next)
		if next.Mode.Type() != fs.ModeSymlink {
			at = next
			return "", nil
		}
		header, _, err := s.unpack(*next)
		if err != nil {
			return "", err
		}
		return header.Linkname, nil
	})
	if errors.Is(err, syscall.ELOOP) {
		err = notFound
	}
	if err != nil {
		return entry{}, err
	}
	return *at, nil
}

// decompressors are reused, because each has a window that is larger than most files.
var decompressors = sync.Pool{New: func() any { return new(gzip.Reader) }}

// unpack reads one entry from the pack.
func (s *Snapshot) unpack(e entry) (header *tar.Header, data []byte, err error) {
	member := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(member)
	err = member.Reset(io.NewSectionReader(packed{s}, e.Offset, e.Length))
	if err == nil {
		data, err = io.ReadAll(member) // to its end, where the checksum is
	}
	archive := bytes.NewReader(data)
	if err == nil {
		header, err = tar.NewReader(archive).Next()
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s is damaged (%w); remove it, and run again", s.pack.Name(), err)
	}
	return header, data[len(data)-archive.Len():][:header.Size], nil
}

// Stat describes a file or folder of the tree.
func (s *Snapshot) Stat(name string) (fs.FileInfo, error) {
	e, err := s.find(name)
	if err != nil {
		return nil, err
	}
	return info{path.Base(name), e}, nil
}

// ReadFile returns the bytes that hosts receive under a name, such as code/hiera.yaml.
func (s *Snapshot) ReadFile(name string) ([]byte, error) {
	e, err := s.find(name)
	if err != nil {
		return nil, err
	}
	if e.Mode.IsDir() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EISDIR}
	}
	_, data, err := s.unpack(e)
	return data, err
}

// Open opens a file or folder of the tree.
func (s *Snapshot) Open(name string) (fs.File, error) {
	e, err := s.find(name)
	if err != nil {
		return nil, err
	}
	f := &file{info: info{path.Base(name), e}}
	if e.Mode.IsDir() {
		x, _ := s.index() // find has read it
		f.unlisted = x.children[e.Path]
		return f, nil
	}
	_, data, err := s.unpack(e)
	if err != nil {
		return nil, err
	}
	f.content.Reset(data)
	return f, nil
}

type file struct {
	info     info
	content  bytes.Reader
	unlisted []*entry
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *file) Read(p []byte) (int, error) { return f.content.Read(p) }
func (f *file) Close() error               { return nil }

func (f *file) ReadDir(n int) ([]fs.DirEntry, error) {
	switch {
	case !f.info.IsDir():
		return nil, &fs.PathError{Op: "readdir", Path: f.info.entry.Path, Err: syscall.ENOTDIR}
	case n > 0 && len(f.unlisted) == 0:
		return nil, io.EOF
	case n <= 0 || n > len(f.unlisted):
		n = len(f.unlisted)
	}
	listed := make([]fs.DirEntry, n)
	for i, e := range f.unlisted[:n] {
		listed[i] = fs.FileInfoToDirEntry(info{path.Base(e.Path), *e})
	}
	f.unlisted = f.unlisted[n:]
	return listed, nil
}

type info struct {
	name  string
	entry entry
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.entry.Stat.Size }
func (i info) Mode() fs.FileMode  { return i.entry.Mode }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.entry.Mode.IsDir() }
func (i info) Sys() any           { return nil }
