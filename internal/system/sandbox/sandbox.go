// Package sandbox starts a program as another user, with its own view of the
// bastion's files and processes.
//
// The mounts must be made between fork and exec, which Go cannot do. So the binary
// starts itself in new namespaces, and this package's init does the rest.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// viewVariable names the file from which a new process reads its View.
const viewVariable = "BRIDGE_SANDBOX_VIEW"

const self = "/proc/self/exe"

// A View says what a program sees. Anything else is as it is on the bastion, with the
// rights of the user.
type View struct {
	UID, GID int
	Groups   []int
	Grafts   []Graft // Show and Hide apply on top of these
	// Show lists paths at which the program finds, read-only, what lies at the same path under
	// Root. It can reach them whatever the modes of the folders above, and it gains no access to
	// anything else in those folders.
	Root string
	Show []string
	// Memory lists paths at which the program finds an empty, private folder in memory.
	Memory []string
	// Hide lists files and folders that the program cannot open.
	Hide []string
	// Discard throws away what the program writes to files when it ends. Without root, not every
	// folder can be made writable in that way, so Own names those that matter most.
	Discard bool
	Own     []string
}

// Write stores the view for Command.
func (v View) Write(file string) error {
	data, _ := json.Marshal(v)
	return os.WriteFile(file, data, 0o600)
}

// Command returns a program that runs in the view that a file holds, with only the given
// environment. When it ends, so does all that it started. Without root it needs user
// namespaces, and the view's user must be the caller.
func Command(viewFile string, env, argv []string) *exec.Cmd {
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
	ownMounts(attributes)
	return &exec.Cmd{Path: self, Args: argv, Env: append([]string{viewVariable + "=" + viewFile}, env...), SysProcAttr: attributes}
}

// ownMounts gives a new process a mount namespace, and the right to change it.
func ownMounts(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags |= unix.CLONE_NEWNS
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE} // an overlay needs CAP_DAC_OVERRIDE
	}
}

func init() {
	var err error
	if file := os.Getenv(viewVariable); file != "" && os.Getpid() == 1 {
		err = enter(file)
	} else if launch := os.Getenv(graftsVariable); launch != "" {
		err = enterGrafts(launch)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot give it a private view of the code:", err)
		os.Exit(1)
	}
}

func readView(file string) (v View, _ error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return v, err
	}
	err = json.Unmarshal(data, &v)
	return v, err
}

// enter mounts the view and executes the program. It returns only if that fails.
func enter(file string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	v, err := readView(file)
	if err := errors.Join(err, os.Unsetenv(viewVariable), os.Chdir("/")); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		// Only the real user changes yet, so that access(2) says what that user may do.
		if err := errors.Join(syscall.Setgroups(v.Groups), syscall.Setgid(v.GID), syscall.Setresuid(v.UID, 0, 0)); err != nil {
			return err
		}
	}
	if err := v.mount(); err != nil {
		return err
	}
	if err := syscall.Setresuid(v.UID, v.UID, v.UID); err != nil {
		return err
	}
	return become(os.Args[0])
}

// become gives up the right to mount, and replaces this process with a program.
func become(program string) error {
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", program, syscall.Exec(program, os.Args, os.Environ()))
}
