package puppet

import (
	"io/fs"
	"os"
)

// liveTree is the tree that a snapshot would hold, as it is on the disk now. It
// serves the commands that send nothing to hosts.
type liveTree struct{ Code }

func (t liveTree) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) || t.onBastion(name) == name {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return os.Open(t.onBastion(name))
}

// Stat keeps fs.Stat from opening the file, which would block on a named pipe.
func (t liveTree) Stat(name string) (fs.FileInfo, error) { return os.Stat(t.onBastion(name)) }
