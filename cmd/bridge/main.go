// Command bridge converges a fleet from a bastion host: it builds groups from
// OpenStack and inventory files, and runs Puppet or Salt over parallel SSH.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"bridge/internal/deploy"
	"bridge/internal/text/plain"
	"bridge/internal/trigger"
)

// Exit codes.
const (
	exitOK     = 0
	exitUsage  = 1 // bad usage, configuration or inventory, found before the first play
	exitFailed = 2 // a host did not converge, or something went wrong after the first play
	exitLocked = 3 // another run holds the lock
)

// An exitError ends the program with a code. If err is nil, the command has
// already said why.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

// errFailed is a failure that the command's own output describes.
var errFailed = &exitError{code: exitFailed}

func main() {
	root := newRootCommand(&app{stdout: os.Stdout, stderr: os.Stderr})
	root.SetArgs(asInventoryScript(os.Args)[1:])
	code, err := exitCode(root.ExecuteContext(context.Background()))
	if err != nil {
		fmt.Fprintln(os.Stderr, "bridge:", plain.Text(err.Error()))
	}
	if errors.Is(err, fs.ErrPermission) && !strings.Contains(err.Error(), "as root") {
		suggestSudo(os.Stderr)
	}
	os.Exit(code)
}

// suggestSudo follows an error that came from a lack of permission.
func suggestSudo(w io.Writer) {
	if os.Geteuid() != 0 {
		fmt.Fprintln(w, "bridge: you are not root; try it with sudo")
	}
}

// exitCode returns the code for an error, and what is still to be said of it.
func exitCode(err error) (int, error) {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.code, e.err
	}
	if _, ok := errors.AsType[*trigger.LockedError](err); ok {
		return exitLocked, err
	}
	switch {
	case errors.Is(err, deploy.ErrInterrupted):
		return exitFailed, err
	case err != nil:
		return exitUsage, err
	}
	return exitOK, nil
}
