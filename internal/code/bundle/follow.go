package bundle

import (
	"io/fs"
	"path"
	"strings"
)

// Found is what a name leads to in a snapshot.
type Found struct {
	Path string // with no symlink in it; empty if the name leads to nothing
	Mode fs.FileMode
	Sum  string // changes with a file's content
	// Links changes with the target of any symlink that the name spells out.
	Links string
}

// Follow describes what a name leads to, without reading its content.
func (s *Snapshot) Follow(name string) Found {
	var found Found
	x, err := s.index()
	if err != nil {
		return found
	}
	at := x.byPath["."]
	for step := range strings.SplitSeq(name, "/") {
		next, exists := x.byPath[path.Join(at.Path, step)]
		if !exists || !at.Mode.IsDir() {
			return found
		}
		if next.Mode.Type() == fs.ModeSymlink {
			found.Links += next.Sum
			target, err := s.find(next.Path)
			if err != nil {
				return found
			}
			next = &target
		}
		at = next
	}
	found.Path, found.Mode, found.Sum = at.Path, at.Mode, at.Sum
	return found
}
