package remote

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/text/lines"
	"bridge/runner"
)

// compact removes the comments and indentation that would otherwise travel to
// every host on every run.
func compact(source string) string {
	var b strings.Builder
	for line := range strings.Lines(source) {
		line, _, _ = strings.Cut(" "+strings.TrimSpace(line), " #")
		if line != "" && line != " " {
			b.WriteString(line[1:] + "\n")
		}
	}
	return b.String()
}

// A conn can start a shell on one host.
type conn interface {
	// shell starts one for root, or on localhost for the user that runs bridge.
	shell(asOperator bool) (*process, error)
	// Close ends the connection and unblocks all who use it.
	Close() error
}

// A process is a shell that reads its program from stdin.
type process struct {
	stdin   io.WriteCloser
	stdout  io.Reader
	ownVars map[string]any // variables that depend on the connection, and override the program's
	// wait returns what the process wrote to stderr, once stdout has ended, and
	// whether it exited rather than lost its connection.
	wait func() (stderr string, exited bool)
}

// A lostError means that the host stopped answering, so a job may still be
// running there.
type lostError struct{ cause string }

func (e *lostError) Error() string { return e.cause }

func isLost(err error) bool {
	_, lost := errors.AsType[*lostError](err)
	return lost
}

// A dryRunError is the refusal of a host that a dry run holds. Its status is Busy.
type dryRunError struct{ error }

func (e *dryRunError) Unwrap() error { return e.error }

// A program is a script that defines main, and the variables that it needs.
type program struct {
	script string
	mark   string // starts each of its messages
	vars   map[string]any
	// version, if set, names a script that the host keeps, and asks for only if it lacks it.
	version string
}

func newMark() string { return "\x1e" + rand.Text()[:12] }

// A shell is a program, running.
type shell struct {
	*process
	vars    map[string]any
	reader  *bufio.Reader
	mark    []byte
	timer   *time.Timer
	expired atomic.Bool
}

// start runs the program, and waits for its greeting. Whatever a login shell
// prints before that is dropped.
func (p program) start(c conn, asOperator bool, stepTimeout time.Duration) (*shell, error) {
	sh := &shell{mark: []byte(p.mark), vars: maps.Clone(p.vars)}
	sh.timer = time.AfterFunc(stepTimeout, func() {
		sh.expired.Store(true)
		c.Close()
	})
	var err error
	sh.process, err = c.shell(asOperator)
	if err != nil {
		sh.timer.Stop()
		return nil, &lostError{"cannot start a shell: " + err.Error()}
	}
	sh.reader = bufio.NewReader(sh.stdout)
	maps.Copy(sh.vars, sh.ownVars)
	var text strings.Builder
	fmt.Fprintf(&text, "{ mark=%s", shellescape.Quote(p.mark))
	for _, name := range slices.Sorted(maps.Keys(sh.vars)) {
		fmt.Fprintf(&text, " %s=%s", name, shellescape.Quote(fmt.Sprint(sh.vars[name])))
	}
	// The braces make the shell read all of the program before it runs any.
	if p.version == "" {
		sh.send(strings.NewReader(text.String() + "\n" + p.script + "main; exit; }\n"))
	} else {
		sh.send(strings.NewReader(text.String() + "\n" + runKept(p.version)))
	}
	var banner lines.Tail
	verb, _, err := sh.next(&banner)
	if verb == "lacks" {
		sh.send(strings.NewReader(runAndKeep(p.script)))
		_, _, err = sh.next(&banner)
	}
	if err != nil {
		defer sh.close()
		if stderr, exited := sh.wait(); exited {
			return nil, noShell(strings.TrimSpace(stderr + " " + banner.Last()))
		}
		return nil, err
	}
	return sh, nil
}

func noShell(said string) error {
	if strings.Contains(said, "sudo") {
		return runner.Unreachable.Errorf("sudo -n was refused (%s); give the login user NOPASSWD sudo without requiretty, or log in as root", said)
	}
	return runner.Unreachable.Errorf("logged in but got no shell (%s); check the user's shell and any forced command on the key", said)
}

// allow restarts the deadline.
func (sh *shell) allow(d time.Duration) { sh.timer.Reset(d) }

// send writes to the script. It returns no error, because the next read fails
// too and gives a better reason.
func (sh *shell) send(r io.Reader) { _, _ = io.Copy(sh.stdin, r) }

// acknowledge tells the host that its result has arrived, and waits until the
// host has removed the job. A nil shell has no result.
func (sh *shell) acknowledge(stepTimeout time.Duration) { sh.answer("", stepTimeout) }

// answer is like acknowledge, but sends the host a last order.
func (sh *shell) answer(word string, stepTimeout time.Duration) {
	if sh == nil {
		return
	}
	sh.allow(stepTimeout)
	sh.send(strings.NewReader(word + "\n"))
	_, _, _ = sh.next(io.Discard) // the result stands even if the next run must do the removing
	sh.close()
}

func (sh *shell) close() {
	sh.timer.Stop()
	sh.stdin.Close()
}

// expect reads the next message, and turns a refusal into its status, with the
// error output that came before it.
func (sh *shell) expect() (verb, rest string, err error) {
	var said lines.Tail
	verb, rest, err = sh.next(&said)
	e, ok := errors.AsType[*runner.StatusError](err)
	if ok && said.Last() != "" {
		first, _, _ := strings.Cut(strings.TrimSpace(said.String()), "\n")
		e.Reason += " (" + first + ")"
	}
	return verb, rest, err
}

// next copies output to w as it arrives, up to the next message.
func (sh *shell) next(w io.Writer) (verb, rest string, err error) {
	for {
		if _, err := sh.reader.Peek(1); err != nil {
			return "", "", sh.lost()
		}
		data, _ := sh.reader.Peek(sh.reader.Buffered())
		if n := bytes.IndexByte(data, sh.mark[0]); n > 0 {
			data = data[:n]
		} else if n == 0 {
			data, err = sh.reader.Peek(len(sh.mark))
			if err != nil {
				return "", "", sh.lost()
			} else if bytes.Equal(data, sh.mark) {
				return sh.message()
			}
			data = data[:1]
		}
		if _, err := w.Write(data); err != nil {
			return "", "", err
		}
		_, _ = sh.reader.Discard(len(data))
	}
}

func (sh *shell) message() (verb, rest string, err error) {
	line, err := sh.reader.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return "", "", sh.lost()
	}
	verb, rest, _ = strings.Cut(strings.TrimSuffix(string(line[len(sh.mark):]), "\n"), " ")
	if verb != "refused" {
		return verb, rest, nil
	}
	word, reason, _ := strings.Cut(rest, " ")
	status, reason := runner.Status(word), strings.TrimSpace(reason)
	if word == "dry-run" {
		return "", "", &dryRunError{runner.Busy.Errorf("%s", reason)}
	}
	if !slices.Contains([]runner.Status{runner.Disabled, runner.Busy, runner.Unknown, runner.Unreachable}, status) {
		status = runner.Failed
	}
	return "", "", status.Errorf("%s", reason)
}

func (sh *shell) lost() error {
	if sh.expired.Load() {
		return &lostError{"the host did not answer in time"}
	}
	return &lostError{"the connection was lost"}
}
