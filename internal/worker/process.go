package worker

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"bridge/internal/system/program"
	"bridge/internal/text/lines"
	"bridge/internal/text/textfile"
)

// A Process is one helper. Options.Start fills in the exported fields.
type Process struct {
	Cmd     *exec.Cmd
	Setup   any    // sent to the process before any request
	Cleanup func() // if set, it is called once the process has ended

	requests io.Writer
	replies  *bufio.Scanner
	stderr   lines.Tail
	used     bool
	ended    sync.Once
}

// An EndedError means that a process ended without a reply.
type EndedError struct {
	Program  string
	LastLine string // of its standard error
}

func (e *EndedError) Error() string {
	return e.Program + " ended: " + cmp.Or(e.LastLine, "it exited, or was killed")
}

func (p *Process) start(maxReply int) error {
	p.Cmd.Stderr = &p.stderr
	requests, inErr := p.Cmd.StdinPipe()
	replies, outErr := p.Cmd.StdoutPipe()
	// The process must survive a Ctrl-C, since the hosts that are running may still need it.
	if err := errors.Join(inErr, outErr, program.StartInBackground(p.Cmd)); err != nil {
		p.cleanUp()
		return fmt.Errorf("cannot start %s: %w", p.Cmd.Args[0], err)
	}
	p.requests, p.replies = requests, bufio.NewScanner(replies)
	p.replies.Buffer(nil, maxReply)
	// If the process has died already, the first request finds out why.
	_ = json.NewEncoder(requests).Encode(p.Setup)
	return nil
}

// Ask sends a request, and reads the next line into reply.
func (p *Process) Ask(request, reply any) error {
	line, err := json.Marshal(request)
	if err != nil {
		return err
	}
	_, err = p.requests.Write(append(line, '\n'))
	if err == nil && p.replies.Scan() {
		return json.Unmarshal(p.replies.Bytes(), reply)
	}
	p.stop()
	if errors.Is(p.replies.Err(), bufio.ErrTooLong) {
		return ErrTooLarge
	}
	return &EndedError{p.Cmd.Args[0], p.stderr.Last()}
}

func (p *Process) kill() { _ = program.KillGroup(p.Cmd) }

func (p *Process) stop() {
	p.ended.Do(func() {
		p.kill()
		_ = p.Cmd.Wait()
		p.cleanUp()
	})
}

func (p *Process) cleanUp() {
	if p.Cleanup != nil {
		p.Cleanup()
	}
}

// Interpreter returns the command line of the interpreter that runs a script, such as
// python for salt-call, or nil. Puppet's and Salt's own packages start their commands
// from a shell script, so it also looks for the names in beside, in the script's folder.
func Interpreter(script, language string, beside ...string) []string {
	text, _ := textfile.Read(script)
	first, _, _ := strings.Cut(string(text), "\n")
	line, ok := strings.CutPrefix(first, "#!")
	if ok && strings.Contains(line, language) {
		return strings.Fields(line)
	}
	script, _ = filepath.EvalSymlinks(script)
	for _, name := range beside {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(script), name)); err == nil {
			return []string{path}
		}
	}
	return nil
}
