package logrotate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	idPattern = regexp.MustCompile(`^\d{8}T\d{6}Z-[0-9a-f]{4}$`)
	// filePattern matches the files that make up a run.
	filePattern = regexp.MustCompile(`^(run\.jsonl?|run\.log|hosts/[^/]*\.log)$`)
)

// List returns the IDs of the runs under dir, plain and compressed alike, in
// the order in which they began, whatever the clock said. A dir that does not
// exist has none.
func List(dir string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(dir, "runs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		id, packed := strings.CutSuffix(entry.Name(), archiveExt)
		if idPattern.MatchString(id) && (packed && entry.Type().IsRegular() || !packed && entry.IsDir() && isRun(folder(dir, id))) {
			ids = append(ids, id)
		}
	}
	return inOrder(dir, slices.Compact(ids)), err
}

// isRun reports whether a folder holds a run, and not only someone else's files that
// rotation left there. An empty folder counts, since a killed run can leave one.
func isRun(folder string) bool {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) // an unreadable run is listed, so that opening it reports the error
	}
	return len(entries) == 0 || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "hosts" || e.Name() == "run.json" })
}

// Open opens one file of a run, plain or compressed. The error matches
// fs.ErrNotExist if there is no such run or file. Reading a plain file again
// after io.EOF gives whatever has been appended since.
func Open(dir, id, name string) (io.ReadCloser, error) {
	path := filepath.Join(folder(dir, id), name)
	missing := &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	if !idPattern.MatchString(id) || !filepath.IsLocal(name) {
		return nil, missing
	}
	// Rotate finishes the archive before it removes a plain file, so in this
	// order one of the two is found.
	if file, err := os.Open(path); err == nil {
		return file, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	a, err := openArchive(folder(dir, id) + archiveExt)
	if err != nil {
		return nil, err
	}
	for {
		found, _, err := a.next()
		if err == nil && found == name {
			return a, nil
		}
		if errors.Is(err, io.EOF) {
			err = missing
		}
		if err != nil {
			a.Close()
			return nil, err
		}
	}
}

// Stamp returns a text that changes whenever one file of a run does, without
// reading the file. It is empty if there is no such run.
func Stamp(dir, id, name string) string {
	for _, path := range []string{folder(dir, id) + "/" + name, folder(dir, id) + archiveExt} {
		if info, err := os.Stat(path); err == nil {
			return fmt.Sprintf("%x-%x", info.Size(), info.ModTime().UnixNano())
		}
	}
	return ""
}

// files returns the names and sizes of the run's own files in a folder.
func files(folder string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for _, sub := range []string{"", "hosts/"} {
		info, err := os.Lstat(filepath.Join(folder, sub))
		if err != nil || !info.IsDir() {
			break
		}
		entries, err := os.ReadDir(filepath.Join(folder, sub))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := sub + entry.Name()
			if entry.Type().IsRegular() && filePattern.MatchString(name) {
				info, err := entry.Info()
				if err != nil {
					return nil, err
				}
				sizes[name] = info.Size()
			}
		}
	}
	return sizes, nil
}
