package bundle

import (
	"io"
	"path/filepath"
	"regexp"
	"strings"
)

// A Delta turns one tree into another.
type Delta struct {
	// Whole is set if the old tree is unknown, and must be removed first.
	Whole bool
	// Remove lists the paths to delete before unpacking, each ending in NUL.
	Remove string
	// Size is the length of the Archive.
	Size int64

	pack   io.ReaderAt
	ranges []span
}

type span struct{ offset, length int64 }

var hashPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// From returns the difference from the tree with the given hash, which a host
// reported and may be anything.
func (s *Snapshot) From(hash string) (*Delta, error) {
	if !hashPattern.MatchString(hash) {
		hash = ""
	}
	x, err := s.index()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deltas[hash] == nil {
		s.deltas[hash] = s.diff(s.entriesOf(hash), x)
	}
	return s.deltas[hash], nil
}

// entriesOf returns the entries of an earlier tree, or nil if no cache has its manifest.
func (s *Snapshot) entriesOf(hash string) []entry {
	files := []string{filepath.Join(s.dir, hash+".json")}
	for _, cache := range s.others {
		found, _ := filepath.Glob(filepath.Join(cache, "*", hash+".json"))
		files = append(files, found...)
	}
	for _, file := range files {
		var base manifest
		if base.read(file) == nil && base.exact() {
			return base.Entries
		}
	}
	return nil
}

func (s *Snapshot) diff(base []entry, x *index) *Delta {
	d := &Delta{Whole: len(base) == 0, Size: int64(len(trailer)), pack: packed{s}}
	old, current := byPath(base), x.byPath
	var remove strings.Builder
	gone := "/" // the last path removed; what lies under it goes with it
	for _, was := range base {
		is, kept := current[was.Path]
		if (!kept || is.Mode.Type() != was.Mode.Type()) && !strings.HasPrefix(was.Path, gone) {
			remove.WriteString(was.Path + "\x00")
			gone = was.Path + "/"
		}
	}
	d.Remove = remove.String()
	for _, e := range x.entries {
		was := old[e.Path]
		if was != nil && was.Sum == e.Sum && was.Mode == e.Mode {
			continue
		}
		d.Size += e.Length
		last := len(d.ranges) - 1
		if last >= 0 && d.ranges[last].offset+d.ranges[last].length == e.Offset {
			d.ranges[last].length += e.Length
		} else {
			d.ranges = append(d.ranges, span{e.Offset, e.Length})
		}
	}
	return d
}

// Archive returns a new reader of the added and changed entries, as a .tar.gz.
func (d *Delta) Archive() io.Reader {
	parts := make([]io.Reader, 0, len(d.ranges)+1)
	for _, r := range d.ranges {
		parts = append(parts, io.NewSectionReader(d.pack, r.offset, r.length))
	}
	return io.MultiReader(append(parts, strings.NewReader(trailer))...)
}
