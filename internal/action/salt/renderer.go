package salt

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"bridge/internal/lines"
	"bridge/internal/textfile"
	"bridge/runner"
)

//go:embed renderer.py
var rendererScript string

// Limits on one render.
const (
	renderTimeout = 2 * time.Minute
	maxReply      = 64 << 20
)

const howToGetSalt = "install it with python3 -m venv /opt/salt && /opt/salt/bin/pip install salt, and set salt.python to /opt/salt/bin/python3"

// A Renderer is Salt's own renderer, in one Python process that starts when it
// is first needed. It is safe for concurrent use, and serves one caller at a time.
type Renderer struct {
	code Code
	turn chan struct{} // holds a token while the process is in use

	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Scanner
	scratch  string
	lastSaid string // on standard error, which the process closes before it renders
}

// NewRenderer returns a renderer for a site's trees. The caller closes it.
func NewRenderer(code Code) *Renderer { return &Renderer{code: code, turn: make(chan struct{}, 1)} }

// A request asks for a host's pillar or, given that, for a template.
type request struct {
	ID       string         `json:"id"`
	Grains   map[string]any `json:"grains"`
	Template string         `json:"template"`
	Pillar   *Map           `json:"pillar"`
}

type reply struct {
	Data       json.RawMessage `json:"data"`
	Error      string          `json:"error"`
	Undefined  bool            `json:"undefined"` // the error is a missing variable
	Decrypted  []string        `json:"decrypted"`
	Top        string          `json:"top"`
	TopGrains  []string        `json:"top_grains"`
	ExtPillars []string        `json:"ext_pillars"` // that a master's configuration lists
}

// python returns the command line of the interpreter that has Salt.
func (c Code) python() ([]string, error) {
	if c.Python != "" {
		path, err := exec.LookPath(c.Python)
		if err != nil {
			return nil, fmt.Errorf("salt.python: %w; %s", err, howToGetSalt)
		}
		return []string{path}, nil
	}
	script, err := exec.LookPath("salt-call")
	if err != nil {
		return nil, errors.New("pillar_roots and meta/salt.yml are rendered by Salt, which is not on the bastion; " + howToGetSalt)
	}
	text, _ := textfile.Read(script)
	first, _, _ := strings.Cut(string(text), "\n")
	if line, ok := strings.CutPrefix(first, "#!"); ok && strings.Contains(line, "python") {
		return strings.Fields(line), nil
	}
	// Salt's own packages start it from a shell script, beside their Python.
	script, _ = filepath.EvalSymlinks(script)
	for _, name := range []string{"bin/python3", "python3"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(script), name)); err == nil {
			return []string{path}, nil
		}
	}
	return nil, fmt.Errorf("cannot tell which Python runs %s; set salt.python", script)
}

func (r *Renderer) start() error {
	python, err := r.code.python()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "bridge-salt-")
	if err != nil {
		return err
	}
	cmd := exec.Command(python[0], append(python[1:], "-c", rendererScript)...)
	cmd.Dir, cmd.WaitDelay = scratch, time.Second // Python imports from its working directory
	// In a group of its own, it outlives the Ctrl-C that lets running hosts finish.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.lastSaid = ""
	cmd.Stderr = lines.NewWriter(func(line []byte) { r.lastSaid = cmp.Or(strings.TrimSpace(string(line)), r.lastSaid) })
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		os.RemoveAll(scratch)
		return fmt.Errorf("cannot start Salt's Python: %w; correct salt.python", err)
	}
	r.cmd, r.requests, r.replies, r.scratch = cmd, requests, bufio.NewScanner(replies), scratch
	r.replies.Buffer(nil, maxReply)
	// If the process has died already, the first request finds out why.
	_ = json.NewEncoder(requests).Encode(map[string]any{"file_roots": r.code.copies.fileRoots, "pillar_roots": r.code.copies.pillarRoots, "scratch": scratch})
	return nil
}

func (r *Renderer) kill() { _ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) }

func (r *Renderer) stop() {
	if r.cmd != nil {
		r.kill()
		_ = r.cmd.Wait()
		os.RemoveAll(r.scratch)
		r.cmd = nil
	}
}

// Close ends the process.
func (r *Renderer) Close() {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.stop()
}

// render makes one request. A process that hangs or dies fails that request
// alone, and the next starts another.
func (r *Renderer) render(ctx context.Context, req request) (*reply, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, gaveUp(ctx)
	}
	if r.cmd == nil {
		if err := r.start(); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, renderTimeout)
	defer cancel()
	answered := make(chan bool)
	go func() { answered <- json.NewEncoder(r.requests).Encode(req) == nil && r.replies.Scan() }()
	select {
	case <-ctx.Done():
		r.kill()
		<-answered
		r.stop()
		return nil, gaveUp(ctx)
	case ok := <-answered:
		if ok {
			var answer reply
			err := json.Unmarshal(r.replies.Bytes(), &answer)
			original := r.code.copies.toOriginal.Replace
			answer.Error, answer.Top = original(answer.Error), original(answer.Top)
			return &answer, err
		}
	}
	python := r.cmd.Path
	r.stop()
	switch {
	case errors.Is(r.replies.Err(), bufio.ErrTooLong):
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; ship large files as states' sources", maxReply>>20)
	case strings.Contains(r.lastSaid, "No module named 'salt"):
		return nil, fmt.Errorf("%s does not have Salt; %s", python, howToGetSalt)
	}
	return nil, fmt.Errorf("the renderer in %s ended: %s", python, cmp.Or(r.lastSaid, "a template made it exit, or it was killed"))
}

func gaveUp(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return runner.Blocked.Errorf("the run was interrupted")
	}
	return errors.New("rendering took too long; look for a template that loops or waits")
}
