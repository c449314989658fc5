package remote

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"bridge/internal/text/lines"
)

// An sshConn is a login that closes itself if the host falls silent. It is not an
// ssh.Client, whose three more goroutines for each host would only be of use to a jump host.
type sshConn struct {
	ssh.Conn
	user    string
	hostKey string             // its Fingerprint
	done    chan struct{}      // closed when the connection has ended
	client  func() *ssh.Client // dials through the host
}

// A watchedConn notes whether anything has arrived.
type watchedConn struct {
	net.Conn
	heard atomic.Bool
}

func (w *watchedConn) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	w.heard.Store(true)
	return n, err
}

func newSSHConn(socket net.Conn, t target, config *ssh.ClientConfig, silenceTimeout time.Duration) (*sshConn, error) {
	watched := &watchedConn{Conn: socket}
	conn, channels, requests, err := ssh.NewClientConn(watched, t.endpoint(), config)
	if err != nil {
		return nil, err
	}
	c := &sshConn{Conn: conn, user: t.user, done: make(chan struct{})}
	c.client = sync.OnceValue(func() *ssh.Client { return ssh.NewClient(conn, channels, requests) })
	go c.refuse(channels, requests)
	go c.watch(&watched.heard, silenceTimeout)
	return c, nil
}

// refuse turns down all that the host asks for, until the connection ends.
func (c *sshConn) refuse(channels <-chan ssh.NewChannel, requests <-chan *ssh.Request) {
	defer close(c.done)
	for {
		select {
		case channel, open := <-channels:
			if !open {
				return
			}
			_ = channel.Reject(ssh.Prohibited, "bridge takes no channels")
		case request, open := <-requests:
			if !open {
				return
			}
			_ = request.Reply(false, nil)
		}
	}
}

// watch asks a quiet host for a sign of life, and gives up on a silent one. Any
// traffic counts, since a keepalive can wait behind an upload.
func (c *sshConn) watch(heard *atomic.Bool, silenceTimeout time.Duration) {
	const ticks = 4
	ticker := time.NewTicker(silenceTimeout / ticks)
	defer ticker.Stop()
	for quiet := 0; quiet < ticks; {
		select {
		case <-c.done:
			return
		case <-ticker.C:
		}
		quiet++
		if heard.Swap(false) {
			quiet = 0
		} else if quiet == 1 {
			go func() { _, _, _ = c.SendRequest("keepalive@openssh.com", true, nil) }()
		}
	}
	c.Close()
}

func (c *sshConn) shell(bool) (*process, error) {
	channel, requests, err := c.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	command := "exec sh"
	if c.user != "root" {
		command = "exec sh -c '" + throughSudo("sh") + "'"
	}
	// Asking for no reply lets the script follow in the same round trip.
	if _, err := channel.SendRequest("exec", false, ssh.Marshal(struct{ Command string }{command})); err != nil {
		return nil, err
	}
	exited, stderr := make(chan bool, 1), make(chan string, 1)
	go func() {
		status := false
		for request := range requests {
			status = status || request.Type == "exit-status"
			_ = request.Reply(false, nil)
		}
		exited <- status
	}()
	go func() {
		var tail lines.Tail
		_, _ = io.CopyBuffer(&tail, channel.Stderr(), make([]byte, 256)) // io.Copy would hold 32 kB for each host
		stderr <- tail.Last()
	}()
	wait := func() (string, bool) { return <-stderr, <-exited }
	return &process{stdin: channel, stdout: channel, ownVars: map[string]any{"login": c.user}, wait: wait}, nil
}
