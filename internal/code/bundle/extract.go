package bundle

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// Extract writes one source of the tree into a folder of root. A user owns it all, and can
// read it whatever its modes. What is there already stays. Each file is dated by its last
// change on the bastion.
func (s *Snapshot) Extract(as string, root *os.Root, dir string, uid, gid int) error {
	x, err := s.index()
	if err != nil {
		return err
	}
	var unzip gzip.Reader
	compressed := bufio.NewReader(nil)
	for _, e := range x.entries {
		top, rest, _ := strings.Cut(e.Path, "/")
		if top != as {
			continue
		}
		compressed.Reset(io.NewSectionReader(s.pack, e.Offset, e.Length))
		if err := unzip.Reset(compressed); err != nil {
			return err
		}
		name := path.Join(dir, rest)
		err := extract(e, tar.NewReader(&unzip), root, name)
		if err == nil {
			err = root.Lchown(name, uid, gid)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func extract(e entry, member *tar.Reader, root *os.Root, name string) error {
	header, err := member.Next()
	switch {
	case err != nil:
		return err
	case e.Mode.Type() == fs.ModeSymlink:
		return root.Symlink(header.Linkname, name)
	case e.Mode.IsDir():
		return errors.Join(root.MkdirAll(name, 0o700), root.Chmod(name, e.Mode.Perm()|0o700))
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, member)
	changed := time.Unix(0, e.Stat.Changed)
	return errors.Join(err, file.Chmod(e.Mode|0o400), file.Close(), root.Chtimes(name, changed, changed))
}
