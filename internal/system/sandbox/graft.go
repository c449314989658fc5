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
	// Except gives the paths at which something of At's own shows instead, and which
	// of its paths that is. All are relative, and none lies within another.
	Except map[string]string
	Also   []string // further folders that show the same as At
}

// graftsVariable holds the launch of a new process.
const graftsVariable = "BRIDGE_SANDBOX_GRAFTS"

type launch struct {
	File    string // holds the grafts, which may be too many for a variable
	Program string
	User    *syscall.Credential
}

// WithGrafts makes a command see the grafts of the View in a file, and nothing else of that
// view. It is called once the command's user and environment are set.
func WithGrafts(cmd *exec.Cmd, viewFile string) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	text, _ := json.Marshal(launch{viewFile, cmd.Path, cmd.SysProcAttr.Credential})
	cmd.Env = append(cmd.Environ(), graftsVariable+"="+string(text))
	cmd.Path, cmd.SysProcAttr.Credential = self, nil
	ownMounts(cmd.SysProcAttr)
}

// enterGrafts makes the grafts, and becomes the program. It returns only an error.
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

// graftAll takes outer folders before inner ones.
func graftAll(grafts []Graft) error {
	held := map[string]string{} // since one graft may cover another's folders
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

// mount builds in memory the folders that lead to an exception, and binds all else into them.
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
		entries, _ := os.ReadDir(from + "/" + dir) // only the exception may have it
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

// place shows a file, a folder or a symlink at a new path, unless it is not there.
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
