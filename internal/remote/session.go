package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"time"

	"bridge/internal/lines"
	"bridge/inventory"
	"bridge/runner"
)

// A Session is a host as an engine sees it, for the length of the host's turn.
type Session interface {
	Host() *inventory.Host
	// Log returns the host's log, which masks secrets.
	Log() io.Writer
	// Run runs a job, at most once, and waits for it. If the connection drops, the
	// job goes on and Run reconnects for its result. An error that is a
	// *runner.StatusError gives the host's status.
	Run(ctx context.Context, job Job) (Exit, error)
	// Sent reports whether a job's files and secrets have been sent to the host.
	Sent() bool
}

// A Turn is the Session of a real host, over SSH or on localhost. It connects
// when it is first used. Its jobs share the connection, the host's lock and one
// deadline, which starts with the first of them.
type Turn struct {
	task   runner.Task
	log    io.Writer
	client *Client
	turnID string

	conn           conn
	unhook         func() bool
	began          time.Time // when the first job was sent
	waiting        *shell    // of the last job, whose result is not yet acknowledged
	lastAsOperator bool
}

// Begin starts a host's turn. The caller closes it.
func (c *Client) Begin(task runner.Task, log io.Writer) *Turn {
	return &Turn{task: task, log: log, client: c, turnID: rand.Text()[:12]}
}

// Host implements Session.
func (t *Turn) Host() *inventory.Host { return t.task.Host }

// Log implements Session.
func (t *Turn) Log() io.Writer { return t.log }

// Sent implements Session.
func (t *Turn) Sent() bool { return !t.began.IsZero() }

// Run implements Session.
func (t *Turn) Run(ctx context.Context, job Job) (Exit, error) {
	job.AsOperator = job.AsOperator && t.task.Host.Local
	out := t.log
	if job.Output != nil {
		out = io.MultiWriter(t.log, job.Output)
	}
	x := &exchange{Turn: t, job: job, id: rand.Text()[:12], limit: t.timeout()}
	var asked *questions
	if job.Answer != nil {
		asked = t.listen(&x.job, x.id)
	}
	x.output = lines.NewWriter(func(line []byte) {
		if asked != nil {
			line = asked.filter(ctx, line)
		}
		_, _ = out.Write(line)
	})
	defer x.output.Flush()
	if t.Sent() {
		x.limit -= time.Since(t.began)
	}
	if x.limit <= 0 {
		return Exit{}, runner.Timeout.Errorf("its earlier jobs took all of the %s", t.timeout())
	}
	exit, err := x.run(ctx)
	// The host is kept for as long as its last job is not acknowledged.
	if x.ended != nil {
		t.release()
		t.waiting = x.ended
	}
	if asked != nil {
		exit.Unanswered = asked.err
	}
	return exit, err
}

func (t *Turn) timeout() time.Duration { return cmp.Or(t.task.Timeout, 24*time.Hour) }

func (t *Turn) release() {
	if t.waiting != nil {
		t.waiting.acknowledge(t.client.silence())
		t.waiting = nil
	}
}

// Close frees the host and ends the connection.
func (t *Turn) Close() {
	t.release()
	t.disconnect()
}

func (t *Turn) disconnect() {
	if t.conn != nil {
		t.unhook()
		t.conn.Close()
		t.conn, t.waiting = nil, nil
	}
}
