// Package program runs a site's own programs on the bastion.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"bridge/internal/text/lines"
)

// maxOutput is the most that a program may print.
const maxOutput = 4 << 20

// Run returns what a program prints. Past a limit, it is killed with its children.
func Run(ctx context.Context, dir string, timeout time.Duration, argv ...string) ([]byte, error) {
	return RunWith(ctx, func(cmd *exec.Cmd) { cmd.Dir = dir }, timeout, argv...)
}

// RunWith is Run for a caller that sets more than the folder.
func RunWith(ctx context.Context, set func(*exec.Cmd), timeout time.Duration, argv ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stderr lines.Tail
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	stdout, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = writer, &stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	set(cmd)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Run()
		writer.Close()
	}()
	text, _ := io.ReadAll(io.LimitReader(stdout, maxOutput+1))
	stdout.Close()
	if len(text) > maxOutput {
		cancel()
	}
	err := <-ended
	switch {
	case len(text) > maxOutput:
		return nil, fmt.Errorf("it printed more than the limit of %d MiB", maxOutput>>20)
	case err == nil:
		return text, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("it did not end within %s", timeout)
	}
	return nil, errors.New(strings.TrimSuffix(fmt.Sprintf("%v: %s", err, stderr.Last()), ": "))
}
