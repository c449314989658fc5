package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"time"
)

// jumps hold one shared connection for each jump host.
type jumps struct{ bySpec sync.Map }

type jump struct {
	mu     sync.Mutex
	conn   *sshConn
	err    error
	failed time.Time
}

// ParseJump splits [user@]host[:port].
func ParseJump(spec string) (user, host, port string, err error) {
	u, err := url.Parse("ssh://" + spec)
	if err != nil || u.Hostname() == "" || u.Path != "" {
		return "", "", "", fmt.Errorf("%q is not a jump host; write [user@]host[:port]", spec)
	}
	return u.User.Username(), u.Hostname(), cmp.Or(u.Port(), "22"), nil
}

// jump returns the connection to a jump host, dialling it if it is down. Those
// who wait for a dial share its failure, so a dead jump host costs one timeout.
func (c *Client) jump(ctx context.Context, spec string) (*sshConn, error) {
	user, host, port, err := ParseJump(spec)
	if err != nil {
		return nil, err
	}
	entry, _ := c.jumps.bySpec.LoadOrStore(spec, &jump{})
	j, arrived := entry.(*jump), time.Now()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.conn != nil {
		select {
		case <-j.conn.done:
		default:
			return j.conn, nil
		}
	}
	if _, refused := errors.AsType[*refusedError](j.err); refused || j.failed.After(arrived) {
		return nil, j.err
	}
	t := target{name: host, address: host, port: port, user: cmp.Or(user, c.opts.User), identity: c.opts.IdentityFile, acceptNew: c.opts.AcceptNew}
	if j.conn, j.err = c.login(ctx, t); j.err != nil {
		j.failed = time.Now()
	}
	return j.conn, j.err
}

// tunnel dials through a jump host. Closing the channel itself only asks the
// jump host to close it, which unblocks nothing if the host behind is frozen.
// Every deadline here works by Close, so the channel is put behind a pipe.
func (c *sshConn) tunnel(ctx context.Context, network, address string) (net.Conn, error) {
	channel, err := c.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go relay(far, channel)
	go relay(channel, far)
	return near, nil
}

func (js *jumps) close() {
	for _, entry := range js.bySpec.Range {
		j := entry.(*jump)
		j.mu.Lock()
		if j.conn != nil {
			j.conn.Close()
		}
		j.mu.Unlock()
	}
}
