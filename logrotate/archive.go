package logrotate

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

const (
	archiveExt = ".tar.gz"
	// partialName is where an archive is written. There is one such name, so
	// what a killed rotation leaves behind is replaced by the next.
	partialName = ".partial"
)

// pack writes the named files of a folder into its archive, which appears
// whole and on disk, or not at all.
func pack(folder string, names []string) error {
	// run.json comes first, so that reading it does not inflate every log.
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	runs := filepath.Dir(folder)
	file, err := os.OpenFile(filepath.Join(runs, partialName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	zipped := gzip.NewWriter(file)
	w := tar.NewWriter(zipped)
	for _, name := range names {
		if err := add(w, folder, name); err != nil {
			return err
		}
	}
	if err := cmp.Or(w.Close(), zipped.Close(), file.Sync()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), folder+archiveExt); err != nil {
		return err
	}
	parent, err := os.Open(runs)
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

func add(w *tar.Writer, folder, name string) error {
	file, err := os.Open(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: filepath.Base(folder) + "/" + name, Size: info.Size(), Mode: 0o640, ModTime: info.ModTime()}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return err
}

// An archive is a compressed run that is being read, a file at a time.
type archive struct {
	file   *os.File
	zipped *gzip.Reader
	tar    *tar.Reader
}

func openArchive(path string) (*archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &archive{file: file}
	if a.zipped, err = gzip.NewReader(file); err != nil {
		a.Close()
		return nil, a.damaged(err)
	}
	a.tar = tar.NewReader(a.zipped)
	return a, nil
}

// next moves to the next file, and returns its name within the run. After the
// last it returns io.EOF, if the archive's checksum is right.
func (a *archive) next() (name string, size int64, err error) {
	header, err := a.tar.Next()
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, a.zipped)
		if err == nil {
			return "", 0, io.EOF
		}
	}
	if err != nil {
		return "", 0, a.damaged(err)
	}
	_, name, _ = strings.Cut(header.Name, "/")
	return name, header.Size, nil
}

func (a *archive) Read(p []byte) (int, error) {
	n, err := a.tar.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = a.damaged(err)
	}
	return n, err
}

func (a *archive) Close() error { return a.file.Close() }

// damaged describes a read error. It does not wrap err, since a caller could take an io.EOF for
// the proper end.
func (a *archive) damaged(err error) error {
	return fmt.Errorf("%s is damaged: %s; move it away", a.file.Name(), err.Error())
}

// contents reads a whole archive, and returns the size of each of its files.
func contents(path string) (map[string]int64, error) {
	a, err := openArchive(path)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	sizes := map[string]int64{}
	for {
		name, size, err := a.next()
		if errors.Is(err, io.EOF) {
			return sizes, nil
		} else if err != nil {
			return nil, err
		}
		sizes[name] = size
	}
}
