// Package program runs other programs on the bastion, with limits on their time and output.
package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"bridge/internal/text/lines"
)

const (
	defaultMaxOutput = 4 << 20
	// Unlimited is a MaxOutput that no program reaches.
	Unlimited = math.MaxInt
	// pipeWait is how long a program's output may stay open after the program has ended.
	pipeWait = time.Second
)

// Errors that callers can match, beside *FailedError.
var (
	ErrTimeout  = errors.New("it did not end")
	ErrTooLarge = errors.New("it printed more than the limit")
)

// A FailedError means that a program could not start, or ended with an error.
type FailedError struct {
	Err    error // from os/exec
	stderr lines.Tail
}

// Error ends with the last line of the program's standard error.
func (e *FailedError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%v: %s", e.Err, e.stderr.Last()), ": ")
}

func (e *FailedError) Unwrap() error { return e.Err }

// Stderr returns what the program wrote to its standard error, or the end of that if it was long.
func (e *FailedError) Stderr() string { return strings.TrimSpace(e.stderr.String()) }

// A Terminal says what a program has to do with bridge's terminal.
type Terminal int

const (
	// Background gives the program a process group of its own. Ctrl-C does not
	// reach it, and when it is killed, so is everything that it started.
	Background Terminal = iota
	// NoTerminal is Background in a session of its own, so a prompt fails at once.
	NoTerminal
	// Foreground leaves the program in bridge's process group, so it can prompt and
	// Ctrl-C reaches it. When it is killed, what it started lives on.
	Foreground
)

// A Command describes one run of a program. Only Args is required.
type Command struct {
	Args      []string // the program and its arguments
	Dir       string
	Env       []string // by default, bridge's own
	Stdin     io.Reader
	Stderr    io.Writer     // gets a copy of the standard error
	Timeout   time.Duration // by default, none
	MaxOutput int           // in bytes; by default, 4 MiB
	Terminal  Terminal
	// Secret discards the standard error, so that no error holds anything that the program printed.
	Secret bool
	// MayLeaveDaemon accepts a program that succeeds, but leaves a process that holds its output open.
	MayLeaveDaemon bool
	// Adjust is called just before the start, for example to change the user or the mounts.
	Adjust func(*exec.Cmd)
}

// Output runs the program and returns what it printed. The program is killed if it
// passes a limit, or if ctx ends, in which case the error is the context's cause.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("%w within %s", ErrTimeout, c.Timeout))
		defer cancel()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, failure := &limitedBuffer{limit: cmp.Or(c.MaxOutput, defaultMaxOutput), stop: stop}, &FailedError{}

	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.WaitDelay = c.Dir, c.Env, c.Stdin, stdout, pipeWait
	if !c.Secret {
		cmd.Stderr = io.MultiWriter(&failure.stderr, cmp.Or(c.Stderr, io.Discard))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: c.Terminal == Background, Setsid: c.Terminal == NoTerminal}
	if c.Terminal != Foreground {
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL // if bridge dies, nothing else would enforce the limits
		cmd.Cancel = func() error { return KillGroup(cmd) }
	}
	if c.Adjust != nil {
		c.Adjust(cmd)
	}

	failure.Err = cmd.Run()
	succeeded := failure.Err == nil || c.MayLeaveDaemon && errors.Is(failure.Err, exec.ErrWaitDelay)
	switch {
	case succeeded && !stdout.overflowed:
		return stdout.text.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, failure
}

// StartInBackground starts a long-lived program in a process group of its own, which
// Ctrl-C does not reach. The caller ends it with KillGroup and Wait.
func StartInBackground(cmd *exec.Cmd) error {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid, cmd.WaitDelay = true, pipeWait
	return cmd.Start()
}

// KillGroup kills a program that has a process group of its own, and all that it started.
func KillGroup(cmd *exec.Cmd) error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

// A limitedBuffer collects a program's output, and stops the program when there is too much.
type limitedBuffer struct {
	text       bytes.Buffer
	limit      int
	stop       context.CancelCauseFunc
	overflowed bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.overflowed = b.overflowed || len(p) > b.limit-b.text.Len(); b.overflowed {
		b.stop(fmt.Errorf("%w of %d MiB", ErrTooLarge, b.limit>>20))
		return len(p), nil
	}
	return b.text.Write(p)
}
