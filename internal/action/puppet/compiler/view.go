package compiler

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"bridge/internal/action/puppet/hooks"
	"bridge/internal/code/bundle"
	"bridge/internal/remote"
	"bridge/internal/system/sandbox"
	"bridge/internal/system/scratch"
)

// scriptsFolder is where a compiler finds its Ruby.
const scriptsFolder = "/run/bridge/compiler"

// A User is the account that the compiler runs as.
type User struct {
	Name, Home string
	UID, GID   int
	Groups     []int
}

// Environment returns the whole environment of the user's programs. They inherit nothing from
// bridge's, which may hold a cloud's password.
func (u User) Environment() []string {
	return []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/puppetlabs/bin", "LANG=C.UTF-8", "HOME=" + u.Home, "USER=" + u.Name}
}

// Impersonate makes a command run as the user.
func (u User) Impersonate(cmd *exec.Cmd) {
	if cmd.Env = u.Environment(); os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
		for _, group := range u.Groups {
			cmd.SysProcAttr.Credential.Groups = append(cmd.SysProcAttr.Credential.Groups, uint32(group))
		}
	}
}

// FindUser returns the user that puppet.compile_user names, or its default. Unless
// bridge is root, that is whoever runs bridge.
func FindUser(name string) (User, error) {
	if os.Geteuid() != 0 {
		return User{Name: cmp.Or(os.Getenv("USER"), "user "+strconv.Itoa(os.Geteuid())), Home: os.Getenv("HOME"), UID: os.Geteuid(), GID: os.Getegid()}, nil
	}
	found, err := user.Lookup(cmp.Or(name, "puppet"))
	if err != nil && name == "" {
		found, err = user.Lookup("nobody")
	}
	if err != nil {
		return User{}, fmt.Errorf("%w; add that user to the bastion, or correct puppet.compile_user", err)
	}
	number := func(id string) int {
		n, _ := strconv.Atoi(id) // on Linux, IDs are always numbers
		return n
	}
	u := User{Name: found.Username, Home: found.HomeDir, UID: number(found.Uid), GID: number(found.Gid)}
	groups, err := found.GroupIds()
	for _, id := range groups {
		u.Groups = append(u.Groups, number(id))
	}
	return u, err
}

// A view is a private folder that holds, under their own paths, all that the compilers are shown.
type view struct {
	dir    *scratch.Dir
	root   *os.Root
	file   string          // for sandbox.Command
	copied map[string]bool // the folders that Add has filled
}

func (v *view) remove() error {
	if v.root != nil {
		v.root.Close()
	}
	return v.dir.Remove()
}

func (p *Pool) openView() (*view, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.view != nil {
		return p.view, nil
	}
	dir, err := scratch.New(os.TempDir(), "bridge-compiler-")
	if err != nil {
		return nil, err
	}
	v := &view{dir: dir, file: filepath.Join(dir.Path, "view.json"), copied: map[string]bool{}}
	if err := v.fill(p.setup); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot prepare the compiler's copy of the code: %w", err), v.remove())
	}
	p.view = v
	return v, nil
}

func (v *view) fill(setup Setup) (err error) {
	root, u := filepath.Join(v.dir.Path, "root"), setup.User
	if err := os.Mkdir(root, 0o700); err != nil {
		return err
	}
	if v.root, err = os.OpenRoot(root); err != nil {
		return err
	}
	files := maps.Clone(setup.Files)
	for _, embedded := range []fs.FS{scripts, hooks.Files} {
		names, _ := fs.Glob(embedded, "*")
		for _, name := range names {
			files[filepath.Join(scriptsFolder, name)], _ = fs.ReadFile(embedded, name)
		}
	}
	folders := append([]string{scriptsFolder}, setup.Folders...)
	for _, folder := range folders {
		err = errors.Join(err, v.root.MkdirAll("."+folder, 0o700))
	}
	for name, data := range files {
		err = errors.Join(err, v.root.MkdirAll("."+filepath.Dir(name), 0o700), v.root.WriteFile("."+name, data, 0o600))
	}
	err = errors.Join(err, fs.WalkDir(v.root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, v.root.Lchown(name, u.UID, u.GID))
	}))
	return errors.Join(err, sandbox.View{
		UID: u.UID, GID: u.GID, Groups: u.Groups, Root: root, Grafts: setup.Grafts, Show: slices.AppendSeq(folders, maps.Keys(setup.Files)),
		Memory: []string{remote.SecretsDir}, Hide: setup.Hidden, Discard: setup.Discard, Own: []string{u.Home, setup.Settings.Vardir},
	}.Write(v.file))
}

// Add copies one source of a snapshot into the folder at which the compilers see it. It copies
// each folder only once.
func (p *Pool) Add(code *bundle.Snapshot, source, folder string) error {
	v, err := p.openView()
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if v.copied[folder] {
		return nil
	}
	if err := code.Extract(source, v.root, "."+folder, p.setup.User.UID, p.setup.User.GID); err != nil {
		// The folder is emptied, so that another try does not take a half-written file for a whole
		// one.
		return errors.Join(fmt.Errorf("cannot copy the code for the compiler: %w; free some space in %s", err, os.TempDir()), v.empty(folder))
	}
	v.copied[folder] = true
	return nil
}

func (v *view) empty(folder string) error {
	entries, err := fs.ReadDir(v.root.FS(), filepath.Join(".", folder))
	for _, entry := range entries {
		err = errors.Join(err, v.root.RemoveAll(filepath.Join(".", folder, entry.Name())))
	}
	return err
}
