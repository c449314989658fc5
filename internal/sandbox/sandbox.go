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

// A View says what a program sees. Anything else is as it is on the bastion, with the
// rights of the user.
type View struct {
	UID, GID int
	Groups   []int
	// Show are paths at which the program finds, read-only, what lies at the same path
	// under Root. It can reach them whatever the modes of the folders above, and it
	// gains no access to anything else in those folders.
	Root string
	Show []string
	// Memory are paths at which it finds an empty folder of its own, in memory.
	Memory []string
	// Hide are files and folders that it cannot open.
	Hide []string
	// Discard makes all that it writes to files last only as long as it does. Own are folders
	// in which it is likely to write, which without root is not possible everywhere.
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
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE} // an overlay needs the second
	}
	return &exec.Cmd{Path: "/proc/self/exe", Args: argv, Env: append([]string{viewVariable + "=" + viewFile}, env...), SysProcAttr: attributes}
}

func init() {
	if file := os.Getenv(viewVariable); file != "" && os.Getpid() == 1 {
		fmt.Fprintln(os.Stderr, "cannot give it a private view of the code:", enter(file))
		os.Exit(1)
	}
}

// enter makes the view, and becomes the program. It returns only an error.
func enter(file string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	var v View
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := errors.Join(json.Unmarshal(data, &v), os.Unsetenv(viewVariable), os.Chdir("/")); err != nil {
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
	err = errors.Join(syscall.Setresuid(v.UID, v.UID, v.UID), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	if err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", os.Args[0], syscall.Exec(os.Args[0], os.Args, os.Environ()))
}
