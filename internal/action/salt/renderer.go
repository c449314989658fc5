package salt

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"bridge/internal/config"
	"bridge/internal/lines"
	"bridge/internal/textfile"
	"bridge/runner"
)

//go:embed renderer/*.py
var rendererScripts embed.FS

// Limits on one render.
const (
	renderTimeout = 2 * time.Minute
	maxReply      = 64 << 20
)

const howToGetSalt = "install it with python3 -m venv /opt/salt && /opt/salt/bin/pip install salt, and set salt.python to /opt/salt/bin/python3"

// A Renderer is Salt's own renderer, in Python processes that each serve one
// caller at a time. The first starts when it is needed, and there is at most one
// for each core. It is safe for concurrent use.
type Renderer struct {
	code Code
	idle chan *process

	mu        sync.Mutex
	processes int
	waiting   int     // callers
	startCost float64 // the CPU seconds of a process's first render, with its start
	cost      float64 // of a later render, on average
}

// A process is one Python, which need not be running yet.
type process struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Scanner
	scratch  string
	lastSaid string // on standard error, which the process closes before it renders
}

// NewRenderer returns a renderer for a site's trees. The caller closes it.
func NewRenderer(code Code) *Renderer {
	r := &Renderer{code: code, idle: make(chan *process, runtime.GOMAXPROCS(0)), processes: 1}
	r.idle <- &process{}
	return r
}

// A request asks for a host's pillar or, given that, for a template.
type request struct {
	ID        string         `json:"id"`
	Grains    map[string]any `json:"grains"`
	Saltenv   string         `json:"saltenv"`
	Pillarenv string         `json:"pillarenv"`
	Template  string         `json:"template"`
	Pillar    *Map           `json:"pillar"`
	Show      []string       `json:"show"` // files, of which the first to be rendered is sent back as text
	SLS       string         `json:"sls"`  // the Template's name, if it is an orchestration file

	Mine map[string]json.RawMessage `json:"mine"` // answers, by question
}

type reply struct {
	Data      json.RawMessage `json:"data"`
	Tops      *Map            `json:"tops"` // from master_tops
	Error     string          `json:"error"`
	Quoted    string          `json:"quoted"`    // the error in Salt's words, which may hold secrets
	Undefined bool            `json:"undefined"` // the error is a missing variable
	Warnings  []string        `json:"warnings"`
	Decrypted []string        `json:"decrypted"` // by gpg, or given by sdb
	Reads     []grainRead     `json:"reads"`
	TopFiles  []string        `json:"top_files"`
	Questions []string        `json:"questions"` // calls of the runner's mine.get that had no answer
	Shown     *string         `json:"shown"`
	Cost      float64         `json:"cost"` // in CPU seconds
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

func (r *process) start(code Code) error {
	python, err := code.python()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "bridge-salt-")
	if err != nil {
		return err
	}
	scripts, _ := fs.Sub(rendererScripts, "renderer")
	if err := os.CopyFS(scratch, scripts); err != nil {
		return errors.Join(err, os.RemoveAll(scratch))
	}
	cmd := exec.Command(python[0], append(python[1:], "-c", "import sys; sys.path.insert(0, '.'); import bridge_render; bridge_render.main()")...)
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
	_ = json.NewEncoder(requests).Encode(map[string]any{
		"file_roots": rootsMap(code.copies.fileEnvs), "pillar_roots": rootsMap(code.copies.pillarEnvs), "scratch": scratch,
		"master": merge(code.Master.settings), "master_file": code.Master.File, "nodegroups": code.Master.Nodegroups(), "not_rendered": notRendered,
	})
	return nil
}

func rootsMap(roots config.Roots) *Map {
	m := &Map{}
	for _, env := range roots {
		m.set(env.Name, mapList(env.Dirs, func(dir string) any { return dir }))
	}
	return m
}

func (r *process) kill() { _ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) }

func (r *process) stop() {
	if r.cmd != nil {
		r.kill()
		_ = r.cmd.Wait()
		os.RemoveAll(r.scratch)
		r.cmd = nil
	}
}

// Close ends the processes, once their callers have been served.
func (r *Renderer) Close() {
	var stopped []*process
	for len(stopped) < r.count(0) {
		p := <-r.idle
		p.stop()
		stopped = append(stopped, p)
	}
	for _, p := range stopped {
		r.idle <- p
	}
}

// count changes the number of waiting callers, and returns that of the processes.
func (r *Renderer) count(callers int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting += callers
	return r.processes
}

// grow notes what a render cost, and adds processes for as long as each would
// have more work waiting for it than it takes to start one.
func (r *Renderer) grow(cost float64, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first {
		r.startCost = cost
		return
	}
	r.cost = (cost + 3*cmp.Or(r.cost, cost)) / 4
	for r.processes < min(cap(r.idle), 1+r.waiting) && float64(r.waiting)*r.cost > float64(r.processes)*r.startCost {
		r.processes++
		r.idle <- &process{}
	}
}

// render makes one request. A process that hangs or dies fails that request
// alone, and the next starts another.
func (r *Renderer) render(ctx context.Context, req request) (*reply, error) {
	var p *process
	r.count(1)
	select {
	case p = <-r.idle:
		defer func() { r.idle <- p }()
	case <-ctx.Done():
	}
	if r.count(-1); p == nil {
		return nil, gaveUp(ctx)
	}
	first := p.cmd == nil
	if first {
		if err := p.start(r.code); err != nil {
			return nil, err
		}
	}
	answer, err := p.ask(ctx, req)
	if err != nil {
		return nil, err
	}
	r.grow(answer.Cost, first)
	answer.rename(r.code.copies.toOriginal.Replace)
	return answer, nil
}

// rename turns the paths of the copies in a reply into those of the site's files.
func (a *reply) rename(original func(string) string) {
	a.Error, a.Quoted = original(a.Error), original(a.Quoted)
	for i := range a.Reads {
		a.Reads[i].Place = original(a.Reads[i].Place)
	}
	for _, texts := range [][]string{a.TopFiles, a.Warnings} {
		for i := range texts {
			texts[i] = original(texts[i])
		}
	}
}

func (r *process) ask(ctx context.Context, req request) (*reply, error) {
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
			return &answer, json.Unmarshal(r.replies.Bytes(), &answer)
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
