package renderer

import (
	"bufio"
	"cmp"
	"context"
	"embed"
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

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/config"
	"bridge/internal/lines"
	"bridge/internal/textfile"
	"bridge/runner"
)

//go:embed *.py
var scripts embed.FS

// DataModule is the Python side of package pydata. Hosts need it too.
//
//go:embed bridge_data.py
var DataModule []byte

// MaxReply is the size of the largest result of one render, in bytes.
const MaxReply = 64 << 20

const (
	renderTimeout = 2 * time.Minute
	howToGetSalt  = "install it with python3 -m venv /opt/salt && /opt/salt/bin/pip install salt, and set salt.python to /opt/salt/bin/python3"
)

// A process is one Python interpreter. It is started by its first request.
type process struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Scanner
	scratch  string
	lastLine string // of standard error, which the process closes once it has started
}

// FindPython returns the command line of the interpreter that has Salt. That is
// the configured one, or else the one that runs salt-call.
func FindPython(configured string) ([]string, error) {
	if configured != "" {
		path, err := exec.LookPath(configured)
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
	line, ok := strings.CutPrefix(first, "#!")
	if ok && strings.Contains(line, "python") {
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

func (p *process) start(setup Setup) error {
	python, err := FindPython(setup.Python)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "bridge-salt-")
	if err != nil {
		return err
	}
	if err := os.CopyFS(scratch, scripts); err != nil {
		return errors.Join(err, os.RemoveAll(scratch))
	}
	cmd := exec.Command(python[0], append(python[1:], "-c", "import sys; sys.path.insert(0, '.'); import bridge_render; bridge_render.main()")...)
	cmd.Dir, cmd.WaitDelay = scratch, time.Second // Python imports from its working directory
	// In a group of its own, it outlives the Ctrl-C that lets running hosts finish.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.lastLine = ""
	cmd.Stderr = lines.NewWriter(func(line []byte) { p.lastLine = cmp.Or(strings.TrimSpace(string(line)), p.lastLine) })
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		os.RemoveAll(scratch)
		return fmt.Errorf("cannot start Salt's Python: %w; correct salt.python", err)
	}
	p.cmd, p.requests, p.replies, p.scratch = cmd, requests, bufio.NewScanner(replies), scratch
	p.replies.Buffer(nil, MaxReply)
	// If the process has died already, the first request finds out why.
	_ = json.NewEncoder(requests).Encode(map[string]any{
		"file_roots": rootsMap(setup.FileRoots), "pillar_roots": rootsMap(setup.PillarRoots), "scratch": scratch,
		"master": pydata.Merge(setup.Master.Settings), "master_file": setup.Master.File, "nodegroups": setup.Master.Nodegroups(), "not_rendered": master.NotRendered,
	})
	return nil
}

func rootsMap(roots config.Roots) *pydata.Map {
	m := &pydata.Map{}
	for _, env := range roots {
		m.Set(env.Name, pydata.Strings(env.Dirs))
	}
	return m
}

func (p *process) kill() { _ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }

func (p *process) stop() {
	if p.cmd != nil {
		p.kill()
		_ = p.cmd.Wait()
		os.RemoveAll(p.scratch)
		p.cmd = nil
	}
}

func (p *process) ask(ctx context.Context, req Request) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, renderTimeout)
	defer cancel()
	answered := make(chan bool)
	go func() { answered <- json.NewEncoder(p.requests).Encode(req) == nil && p.replies.Scan() }()
	select {
	case <-ctx.Done():
		p.kill()
		<-answered
		p.stop()
		return nil, contextError(ctx)
	case ok := <-answered:
		if ok {
			var answer Reply
			return &answer, json.Unmarshal(p.replies.Bytes(), &answer)
		}
	}
	python := p.cmd.Path
	p.stop()
	switch {
	case errors.Is(p.replies.Err(), bufio.ErrTooLong):
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; ship large files as states' sources", MaxReply>>20)
	case strings.Contains(p.lastLine, "No module named 'salt"):
		return nil, fmt.Errorf("%s does not have Salt; %s", python, howToGetSalt)
	}
	return nil, fmt.Errorf("the renderer in %s ended: %s", python, cmp.Or(p.lastLine, "a template made it exit, or it was killed"))
}

// contextError explains why a render was cut short.
func contextError(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return runner.Blocked.Errorf("the run was interrupted")
	}
	return errors.New("rendering took too long; look for a template that loops or waits")
}
