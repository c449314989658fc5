package remote

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"bridge/internal/text/lines"
)

// A proxyConn is the input and output of a ProxyCommand, which ends with it.
type proxyConn struct {
	net.Conn
	stderr lines.Tail
	end    func()
}

func startProxy(command, dir string) (net.Conn, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	near, far := os.NewFile(uintptr(pair[0]), "near"), os.NewFile(uintptr(pair[1]), "far")
	defer near.Close()
	defer far.Close()
	p := &proxyConn{}
	p.Conn, err = net.FileConn(near)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec "+command)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, far, far, &p.stderr, time.Second
	// With no terminal and no helper, an ssh in the command cannot wait at a prompt.
	cmd.SysProcAttr, cmd.Env = &syscall.SysProcAttr{Setsid: true}, append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	if err := cmd.Start(); err != nil {
		p.Conn.Close()
		return nil, refusedf("cannot start its ProxyCommand: %w; correct $SHELL", err)
	}
	p.end = sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	return p, nil
}

func (p *proxyConn) Close() error {
	defer p.end()
	return p.Conn.Close()
}

// failure explains a command that ended before the host had answered.
func (p *proxyConn) failure() error {
	p.Close()
	return fmt.Errorf("its ProxyCommand ended without reaching sshd (%s); try the command by hand", cmp.Or(p.stderr.Last(), "it printed nothing"))
}
