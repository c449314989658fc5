package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Graft shows one folder, read-only, in the place of another.
type Graft struct {
	At, From string
	// Except lists the paths at which the original folder still shows. Each key is a path as the
	// program sees it, and its value is the path in the original that shows there. Both are
	// relative, and no key lies within another.
	Except map[string]string
	Also   []string // further folders that show the same as At
}

// graftsVariable passes a launch, as JSON, to the new process.
const graftsVariable = "BRIDGE_SANDBOX_GRAFTS"

type launch struct {
	File    string // holds the grafts, which may be too large for an environment variable
	Program string
	User    *syscall.Credential
}

// WithGrafts makes a command see the grafts of the View in a file. The rest of that view does not
// apply. Call it after setting the command's user and environment.
func WithGrafts(cmd *exec.Cmd, viewFile string) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	text, _ := json.Marshal(launch{viewFile, cmd.Path, cmd.SysProcAttr.Credential})
	cmd.Env = append(cmd.Environ(), graftsVariable+"="+string(text))
	cmd.Path, cmd.SysProcAttr.Credential = self, nil
	ownMounts(cmd.SysProcAttr)
}

// enterGrafts mounts the grafts and executes the program. It returns only if that fails.
func enterGrafts(text string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	var l launch
	dir, err := os.Getwd()
	if err := errors.Join(err, json.Unmarshal([]byte(text), &l), os.Unsetenv(graftsVariable)); err != nil {
		return err
	}
	v, err := readView(l.File)
	if err != nil {
		return err
	}
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	umask := syscall.Umask(0)
	if err := errors.Join(graftAll(v.Grafts), os.Chdir(dir)); err != nil {
		return err
	}
	syscall.Umask(umask)
	if u := l.User; u != nil {
		var groups []int
		for _, id := range u.Groups {
			groups = append(groups, int(id))
		}
		if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(u.Gid)), syscall.Setuid(int(u.Uid))); err != nil {
			return err
		}
	}
	return become(l.Program)
}

// graftAll mounts the grafts in order, so an outer folder must come before those inside it.
func graftAll(grafts []Graft) error {
	// All the folders are opened first, since one graft may cover the folders of another.
	held := map[string]string{}
	for _, g := range grafts {
		for _, dir := range []string{g.At, g.From} {
			fd, err := hold(dir)
			if err != nil {
				return err
			}
			held[dir] = fd
		}
	}
	for _, g := range grafts {
		if err := g.mount(held[g.At], held[g.From]); err != nil {
			return err
		}
	}
	return nil
}

// mount makes the graft from the held paths of At and From. It builds the folders that lead to an
// exception in memory, and binds everything else into them.
func (g Graft) mount(own, from string) error {
	folders := map[string]bool{".": true}
	for name := range g.Except {
		for dir := filepath.Dir(name); !folders[dir]; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	if err := mount("tmpfs", g.At, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return err
	}
	var errs []error
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		errs = append(errs, mkdirLike(filepath.Join(g.At, dir), own+"/"+dir))
		entries, _ := os.ReadDir(from + "/" + dir) // the folder may exist only to hold an exception
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			if !folders[name] && g.Except[name] == "" {
				errs = append(errs, place(from+"/"+name, filepath.Join(g.At, name), bindReadOnly))
			}
		}
	}
	for name, source := range g.Except {
		errs = append(errs, place(own+"/"+source, filepath.Join(g.At, name), bindAll))
	}
	errs = append(errs, mount("", g.At, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""))
	for _, dir := range g.Also {
		errs = append(errs, bindAll(g.At, dir))
	}
	return cmp.Or(errs...)
}

// mkdirLike makes a folder with the mode and the owner of another, if that is there.
func mkdirLike(dir, model string) error {
	var st unix.Stat_t
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if unix.Stat(model, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil //nolint:nilerr // it keeps the usual mode
	}
	_ = os.Chown(dir, int(st.Uid), int(st.Gid)) // without root, it stays the user's
	return os.Chmod(dir, fs.FileMode(st.Mode).Perm())
}

// place shows a file, a folder or a symlink at a new path. It does nothing if the source is
// missing.
func place(source, target string, bind func(source, target string) error) error {
	info, err := os.Lstat(source)
	if err != nil {
		return nil //nolint:nilerr // the program finds as little as it would have
	}
	s := step{isFile: !info.IsDir()}
	s.link, _ = os.Readlink(source)
	if err := s.create(target, 0); err != nil || s.link != "" {
		return err
	}
	return bind(source, target)
}

func bindAll(source, target string) error {
	return mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

// CanGraft returns an error if the bastion does not let bridge make mounts of its own.
func CanGraft(viewFile string) error {
	cmd := exec.Command("true")
	WithGrafts(cmd, viewFile)
	if said, err := cmd.CombinedOutput(); err != nil {
		return errors.New(cmp.Or(string(bytes.TrimSpace(said)), err.Error()))
	}
	return nil
}
