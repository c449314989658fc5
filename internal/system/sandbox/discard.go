package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// discardWrites makes every mount read-only, and then covers the folders with overlays that keep
// their changes in memory. Where an overlay cannot be mounted, writes fail. The memory is mounted
// at spare, which hides that folder. own is View.Own.
func discardWrites(spare string, own []string) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	c := cover{kept: sockets()}
	for _, m := range mounts {
		if err := makeReadOnly(m.Mountpoint); err != nil {
			return err
		}
		c.kept = append(c.kept, m.Mountpoint)
	}
	slices.Sort(c.kept)
	c.kept = slices.Compact(c.kept)
	if err := mount("tmpfs", spare, "tmpfs", 0, "size=1g"); err != nil {
		return err
	}
	if c.memory, err = hold(spare); err != nil {
		return err
	}
	err = c.children("/")
	for _, dir := range append(own, "/var/tmp", "/dev/shm") {
		if dir, missing := filepath.EvalSymlinks(dir); missing == nil && dir != "/" {
			err = errors.Join(err, c.folder(dir))
		}
	}
	return err
}

// makeReadOnly remounts a mount point read-only. It skips one that another mount covers, or that
// the user cannot reach.
func makeReadOnly(path string) error {
	var st unix.Statfs_t
	if syscall.Access(path, unix.F_OK) != nil || unix.Statfs(path, &st) != nil || path == "/proc" {
		return nil //nolint:nilerr // nothing can be written there
	}
	kept := uintptr(st.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	if err := mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|kept, ""); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

// sockets returns the paths of the Unix sockets in use, such as that of the daemon that looks up
// users.
func sockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); found {
			if path, err := filepath.EvalSymlinks("/" + path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

type cover struct {
	memory string
	kept   []string // the mount points and sockets, sorted; an overlay on a folder above would hide them
}

// below returns the kept paths in a folder, apart from those that lie inside another of them.
func (c cover) below(dir string) (paths []string) {
	for _, path := range c.kept {
		if strings.HasPrefix(path, dir+"/") && !slices.ContainsFunc(paths, func(top string) bool { return strings.HasPrefix(path, top+"/") }) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (c cover) children(dir string) (problem error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() && !slices.Contains([]string{"/proc", "/sys", "/dev"}, path) {
			problem = errors.Join(problem, c.folder(path))
		}
	}
	return problem
}

func (c cover) folder(dir string) (problem error) {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() || syscall.Access(dir, unix.X_OK) != nil {
		return nil //nolint:nilerr // nothing can be written in it
	}
	held := map[string]string{}
	for _, path := range c.below(dir) {
		if fd, err := hold(path); err == nil {
			held[path] = fd
		}
	}
	if c.overlay(dir, info) != nil {
		if len(held) == 0 {
			return nil
		}
		return c.children(dir) // without root, an overlay cannot cover a mount
	}
	for path, fd := range held {
		problem = errors.Join(problem, bindAll(fd, path), c.folder(path))
	}
	return problem
}

func (c cover) overlay(dir string, info fs.FileInfo) error {
	lower, err := hold(dir)
	if err != nil {
		return err
	}
	layer := filepath.Join(c.memory, filepath.Base(lower))
	upper, work, st := layer+"-upper", layer+"-work", info.Sys().(*syscall.Stat_t)
	if err := errors.Join(os.Mkdir(upper, 0o700), os.Mkdir(work, 0o700), syscall.Chmod(upper, st.Mode&0o7777)); err != nil {
		return err
	}
	_ = os.Chown(upper, int(st.Uid), int(st.Gid)) // without root, it stays the user's
	return mount("overlay", dir, "overlay", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", lower, upper, work))
}
