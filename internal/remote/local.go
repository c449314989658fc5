package remote

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"bridge/internal/lines"
)

// A localConn runs host.sh on the bastion itself, for an engine on localhost.
type localConn struct {
	mu    sync.Mutex
	pipes []io.Closer
}

func (c *localConn) shell() (*process, error) {
	cmd := exec.Command("sh")
	if os.Geteuid() != 0 {
		cmd = exec.Command("sudo", "-n", "-H", "sh")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of Ctrl-C
	var stderr lines.Tail
	stdout, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr = writer, &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.pipes = append(c.pipes, stdin, stdout)
	c.mu.Unlock()
	wait := sync.OnceValues(func() (string, bool) {
		_ = cmd.Wait()
		writer.Close()
		return stderr.Last(), true
	})
	go wait()
	return &process{stdin: stdin, stdout: stdout, wait: wait}, nil
}

func (c *localConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pipe := range c.pipes {
		pipe.Close()
	}
	return nil
}
