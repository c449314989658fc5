package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"bridge/internal/system/fspath"
)

func (v View) mount() error {
	defer syscall.Umask(syscall.Umask(0))
	if err := errors.Join(mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")); err != nil {
		return err
	}
	root, err := hold(v.Root)
	if err != nil {
		return err
	}
	if v.Discard {
		if err := discardWrites(v.Root, v.Own); err != nil {
			return err
		}
	}
	if err := graftAll(v.Grafts); err != nil {
		return err
	}
	// The targets are found first, since a symlink on the way may be about to be hidden.
	w := ways{}
	sources := map[string]string{} // what to mount at each target; empty for a folder in memory
	for _, path := range v.Show {
		info, err := os.Stat(root + path)
		if err != nil {
			return err
		}
		target, err := w.add(path, info.IsDir())
		if err != nil {
			return err
		}
		sources[target] = root + path
	}
	for _, path := range v.Memory {
		target, err := w.add(path, true)
		if err != nil {
			return err
		}
		sources[target] = ""
	}
	for _, path := range v.Hide {
		if err := hide(path); err != nil {
			return err
		}
	}
	if err := w.open("/", "/", false); err != nil {
		return err
	}
	for _, target := range slices.Sorted(maps.Keys(sources)) {
		if sources[target] == "" {
			err = mount("tmpfs", target, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("mode=700,uid=%d,gid=%d", v.UID, v.GID))
		} else {
			err = bindReadOnly(sources[target], target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

// hold returns a path that leads to a folder even when something has been mounted over it.
func hold(dir string) (string, error) {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	return fmt.Sprintf("/proc/self/fd/%d", fd), nil
}

// bindReadOnly shows source at target, read-only. Programs can run from there unless the source is
// mounted noexec, which only root may undo.
func bindReadOnly(source, target string) error {
	const flags = unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV
	if err := mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	if mount("", target, "", flags, "") == nil {
		return nil
	}
	return mount("", target, "", flags|unix.MS_NOEXEC, "")
}

// hide covers a path, unless the user cannot reach it anyway.
func hide(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil || syscall.Access(path, unix.F_OK) != nil:
		return nil
	case info.IsDir():
		return mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, "mode=0")
	}
	return bindReadOnly("/dev/null", path) // the mount forbids devices, so opening it fails
}

// ways records the steps from / to each mount target. It maps a folder to those of its entries
// that some way passes through.
type ways map[string]map[string]step

// A step is one entry on such a way: a folder, a symlink or a file.
type step struct {
	link   string
	isFile bool
}

// add notes the way to a path, which need not exist, and returns that path without symlinks.
func (w ways) add(path string, isDir bool) (string, error) {
	return fspath.Walk(path, func(place, rest string) (string, error) {
		if place == "/" {
			return "", nil
		}
		dir := filepath.Dir(place)
		link, _ := os.Readlink(place)
		if w[dir] == nil {
			w[dir] = map[string]step{}
		}
		w[dir][filepath.Base(place)] = step{link: link, isFile: !isDir && strings.Trim(rest, "/") == ""}
		return link, nil
	})
}

// open lets the user follow the ways through dir. If the user may not enter dir, or it lacks a
// step, it is replaced by a copy in memory. actual is a path to the original folder, and closed is
// set below a folder that the user may not enter.
func (w ways) open(dir, actual string, closed bool) (err error) {
	steps := w[dir]
	if len(steps) == 0 {
		return nil
	}
	if !closed {
		closed = syscall.Access(dir, unix.X_OK) != nil
		lacks := func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err != nil
		}
		if !closed && !slices.ContainsFunc(slices.Collect(maps.Keys(steps)), lacks) {
			return w.openBelow(dir, dir, false)
		}
		if actual, err = hold(dir); err != nil {
			return err
		}
		if err := mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
			return err
		}
	}
	return cmp.Or(rebuild(dir, actual, steps, closed), w.openBelow(dir, actual, closed))
}

func (w ways) openBelow(dir, actual string, closed bool) error {
	for name := range w[dir] {
		if err := w.open(filepath.Join(dir, name), actual+"/"+name, closed); err != nil {
			return err
		}
	}
	return nil
}

// rebuild fills an empty folder with some steps, and with the other entries of the original folder
// at actual. In a closed folder those others are placeholders that cannot be opened, so that a
// program gets "permission denied" and does not take them to be absent.
func rebuild(dir, actual string, steps map[string]step, closed bool) error {
	var errs []error
	for name, s := range steps {
		errs = append(errs, s.create(filepath.Join(dir, name), 0o755))
	}
	entries, _ := os.ReadDir(actual) // without root, a closed folder cannot be listed
	for _, entry := range entries {
		from, to := actual+"/"+entry.Name(), filepath.Join(dir, entry.Name())
		s, made := steps[entry.Name()]
		if !made {
			s.isFile = entry.Type().IsRegular() || !closed && !entry.IsDir()
			if !closed {
				s.link, _ = os.Readlink(from)
			}
			errs = append(errs, s.create(to, 0))
		}
		if !closed && s.link == "" {
			if err := bindAll(from, to); !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	return cmp.Or(errs...)
}

func (s step) create(path string, mode fs.FileMode) error {
	switch {
	case s.link != "":
		return os.Symlink(s.link, path)
	case s.isFile:
		return os.WriteFile(path, nil, mode)
	}
	return os.Mkdir(path, mode)
}
