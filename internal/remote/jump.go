package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"bridge/internal/remote/route"
)

// jumps hold one shared connection for each jump host.
type jumps struct{ byRoute sync.Map }

type jump struct {
	mu     sync.Mutex
	conn   *sshConn
	err    error
	failed time.Time
}

// jump returns the connection to a jump host, dialling it if it is down. Those
// who wait for a dial share its failure, so a dead jump host costs one timeout.
func (c *Client) jump(ctx context.Context, r *route.Route) (*sshConn, error) {
	entry, _ := c.jumps.byRoute.LoadOrStore(jumpKey(r), &jump{})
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
	_, refused := errors.AsType[*refusedError](j.err)
	if refused || j.failed.After(arrived) {
		return nil, j.err
	}
	j.conn, j.err = c.login(ctx, r)
	if j.err != nil {
		j.failed = time.Now()
	}
	return j.conn, j.err
}

// jumpKey is the same for routes that log in the same way at every hop.
func jumpKey(r *route.Route) string {
	if r == nil {
		return ""
	}
	last := *r
	last.Jump = nil
	return fmt.Sprint(jumpKey(r.Jump), last)
}

// tunnel dials through a jump host. Closing the channel itself only asks the
// jump host to close it, which unblocks nothing if the host behind is frozen.
// Every deadline here works by Close, so the channel is put behind a pipe.
func (c *sshConn) tunnel(ctx context.Context, _, address string) (net.Conn, error) {
	channel, err := c.client().DialContext(ctx, "tcp", address)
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
	for _, entry := range js.byRoute.Range {
		j := entry.(*jump)
		j.mu.Lock()
		if j.conn != nil {
			j.conn.Close()
		}
		j.mu.Unlock()
	}
}
