package remote

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"bridge/internal/lines"
)

// operatorShell runs host.sh with the folder $1, and then removes that folder.
// If bridge goes away, the second cat takes the output in its place, so that
// the script still sees its job to the end.
const operatorShell = `sh | { cat; exec cat >/dev/null; }; rm -rf "$1"`

// A localConn runs host.sh on the bastion itself.
type localConn struct {
	client *Client

	mu    sync.Mutex
	pipes []io.Closer
}

// command returns the shell to start, and the variables that host.sh needs in it.
func (c *localConn) command(asOperator bool) (*exec.Cmd, map[string]any, error) {
	if !asOperator && os.Geteuid() != 0 && c.client.folders == hostFolders {
		return exec.Command("sudo", "-n", "-H", "sh"), nil, nil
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
	cmd, vars, err := c.command(asOperator)
	if err != nil {
		return nil, err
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
	return &process{stdin: stdin, stdout: stdout, vars: vars, wait: wait}, nil
}

func (c *localConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pipe := range c.pipes {
		pipe.Close()
	}
	return nil
}
