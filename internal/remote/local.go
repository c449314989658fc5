package remote

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"

	"bridge/internal/text/lines"
)

// operatorShell runs host.sh with the folder $1, and then removes that folder.
// If bridge goes away, the second cat takes the output in its place, so that
// the script still sees its job to the end.
const operatorShell = `sh | { cat; exec cat >/dev/null; }; rm -rf "$1"`

// A localConn runs host.sh on the bastion itself.
type localConn struct {
	client *Client

	mu     sync.Mutex
	pipes  []io.Closer
	closed bool
}

// command returns the shell to start, and the variables that host.sh needs in it.
func (c *localConn) command(asOperator bool) (*exec.Cmd, map[string]any, error) {
	if !asOperator && os.Geteuid() != 0 && c.client.folders == hostFolders {
		return exec.Command("sh", "-c", throughSudo("sh")), nil, nil
	} else if !asOperator {
		return exec.Command("sh"), nil, nil
	}
	run, err := os.MkdirTemp("/dev/shm", "bridge-") // a command and its output may hold secrets
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.Command("sh", "-c", operatorShell, "bridge", run)
	cmd.Dir = c.client.opts.Dir
	return cmd, map[string]any{"run": run, "lock": c.client.opts.LocalLock, "operator": 1}, os.Mkdir(run+"/jobs", 0o700)
}

func (c *localConn) shell(asOperator bool) (*process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, os.ErrClosed
	}
	cmd, vars, err := c.command(asOperator)
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of Ctrl-C
	var stderr lines.Tail
	stdout, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr = writer, &stderr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		if run, made := vars["run"].(string); made {
			os.RemoveAll(run)
		}
		return nil, err
	}
	c.pipes = append(c.pipes, stdin, stdout)
	var exited atomic.Bool
	go func() {
		_ = cmd.Wait()
		exited.Store(true)
		writer.Close()
	}()
	wait := func() (string, bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.closed || !exited.Load() {
			return "", false
		}
		return stderr.Last(), true
	}
	return &process{stdin: stdin, stdout: stdout, ownVars: vars, wait: wait}, nil
}

func (c *localConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, pipe := range c.pipes {
		pipe.Close()
	}
	return nil
}
