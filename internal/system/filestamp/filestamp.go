// Package filestamp tells whether files have changed, without reading them.
package filestamp

import (
	"syscall"
	"time"
)

// A Stamp changes whenever a file does, except within one tick of its file system's clock. A file
// that cannot be opened has the zero Stamp.
type Stamp struct {
	device, inode     uint64
	size              int64
	modified, changed syscall.Timespec
}

// Of returns the stamp of a file or a folder. It opens the path, since NFS may answer a plain stat
// from its cache.
func Of(path string) Stamp {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return Stamp{}
	}
	defer syscall.Close(fd)
	var s syscall.Stat_t
	if syscall.Fstat(fd, &s) != nil {
		return Stamp{}
	}
	return Stamp{s.Dev, s.Ino, s.Size, s.Mtim, s.Ctim}
}

// Tick returns how long a file may keep its stamp while it changes.
func (s Stamp) Tick() time.Duration {
	if s != (Stamp{}) && s.changed.Nsec == 0 { // the file system counts whole seconds
		return 2 * time.Second
	}
	return 50 * time.Millisecond
}

// A Set is the files that something was read from. The zero value is ready.
type Set struct {
	stamps map[string]Stamp
	unsure bool // a file had only just changed, so it could change again and keep its stamp
}

// Add notes a path's stamp. Call it just before reading the file or listing the folder, even if
// the path may not exist.
func (s *Set) Add(path string) {
	if s.stamps == nil {
		s.stamps = map[string]Stamp{}
	}
	if _, known := s.stamps[path]; !known {
		stamp := Of(path)
		s.stamps[path] = stamp
		s.unsure = s.unsure || time.Since(time.Unix(stamp.changed.Unix())) < stamp.Tick()
	}
}

// Unchanged reports whether reading the files again is sure to give the same result. It is false
// for an empty set.
func (s *Set) Unchanged() bool {
	for path, stamp := range s.stamps {
		if s.unsure || Of(path) != stamp {
			return false
		}
	}
	return s.stamps != nil
}
