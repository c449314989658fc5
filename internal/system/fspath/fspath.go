// Package fspath works out where a path leads, in the cases that path/filepath does not
// cover: it starts with ~/, it may not exist, or the caller needs to see each symlink on the way.
package fspath

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many symlinks one path may pass through, as on Linux.
const maxLinks = 40

// Abs returns where a path from a settings file leads. One that starts with ~/ is
// under $HOME, and any other relative one is under dir.
func Abs(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Resolve returns the absolute form of a path, with the symlinks followed in as much of it as exists.
func Resolve(path string) string {
	path, _ = filepath.Abs(path)
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

// Walk follows a path one name at a time, as the kernel does, and returns where it ends.
//
// It calls visit with each place that it reaches, and with the part of the path that is
// left. If the place is a symlink, visit returns its target, and otherwise "". Walk
// itself reads no files. It stops at visit's first error, or with syscall.ELOOP.
func Walk(path string, visit func(place, rest string) (target string, err error)) (string, error) {
	at, rest := ".", path
	if filepath.IsAbs(path) {
		at = "/"
	}
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		place := filepath.Join(at, name)
		target, err := visit(place, rest)
		switch {
		case err != nil:
			return "", err
		case target == "":
			at = place
			continue
		case links == maxLinks:
			return "", &fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}
		case filepath.IsAbs(target):
			at = "/"
		}
		rest, links = target+"/"+rest, links+1
	}
	return at, nil
}
