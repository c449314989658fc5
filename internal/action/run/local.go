package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bridge/internal/remote"
	"bridge/runner"
)

// maxRegistered is the largest output that can be registered.
const maxRegistered = 1 << 20

// local runs a command on the bastion, as the user that runs bridge.
func (a *Action) local(ctx context.Context, s *remote.Session, command string, log io.Writer) (remote.Exit, error) {
	if err := s.Proceed(); err != nil {
		return remote.Exit{}, err
	}
	timed, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	// The command travels on a pipe, since an argument is there for all to see.
	script, writer, err := os.Pipe()
	if err != nil {
		return remote.Exit{}, err
	}
	defer script.Close()
	go func() {
		defer writer.Close()
		_, _ = io.WriteString(writer, command)
	}()
	cmd := exec.CommandContext(timed, "sh", "-c", `eval "$(cat <&3)" 3<&-`)
	cmd.Dir, cmd.ExtraFiles = a.Dir, []*os.File{script}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of Ctrl-C
	cmd.Cancel = func() error { return killSession(cmd.Process.Pid) }
	cmd.WaitDelay = 2 * time.Second // a daemon may keep the output open
	out := &output{log: log}
	cmd.Stdout, cmd.Stderr = stream{out, a.Register != nil}, stream{out, false}

	err = cmd.Run()
	switch {
	case cmd.ProcessState == nil:
		return remote.Exit{}, err
	case !cmd.ProcessState.Exited() && errors.Is(timed.Err(), context.DeadlineExceeded):
		return remote.Exit{}, runner.Timeout.Errorf("killed after %s, with its children", s.Timeout)
	case !cmd.ProcessState.Exited() && ctx.Err() != nil:
		return remote.Exit{}, runner.Unknown.Errorf("killed when the run was interrupted")
	case !cmd.ProcessState.Exited():
		return remote.Exit{}, err
	case out.kept.Len() > maxRegistered:
		return remote.Exit{}, fmt.Errorf("the output is past the limit of %d MiB for register; print less", maxRegistered>>20)
	}
	if a.Register != nil && cmd.ProcessState.Success() {
		a.Register(strings.TrimRight(out.kept.String(), "\r\n"))
	}
	return remote.Exit{Code: cmd.ProcessState.ExitCode()}, nil
}

// killSession kills a command and its children, whatever process groups they made.
func killSession(leader int) error {
	err := syscall.Kill(-leader, syscall.SIGKILL)
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		pid, _ := strconv.Atoi(process.Name())
		if session, _ := unix.Getsid(pid); pid > 0 && session == leader {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended just now
		}
	}
	return err
}

// output joins a command's two streams in the log, up to remote.MaxOutput.
type output struct {
	mu     sync.Mutex
	log    io.Writer
	logged int
	kept   strings.Builder
}

type stream struct {
	*output
	keep bool
}

func (s stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keep && s.kept.Len() <= maxRegistered {
		s.kept.Write(p)
	}
	if s.logged <= remote.MaxOutput {
		_, _ = s.log.Write(p)
		if s.logged += len(p); s.logged > remote.MaxOutput {
			fmt.Fprintf(s.log, "\n[bridge: the output passed %d MiB; the rest is dropped]\n", remote.MaxOutput>>20)
		}
	}
	return len(p), nil
}
