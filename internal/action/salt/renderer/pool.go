// Package renderer renders pillar, and files of the state tree, with Salt's own
// code on the bastion. The Python that it runs is in this folder, and starts in
// bridge_render.py.
package renderer

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/site/config"
	"bridge/internal/worker"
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

// Setup is what all of a pool's renders have in common.
type Setup struct {
	FileRoots, PillarRoots config.Roots
	Master                 master.Config
	GitRefs                json.RawMessage // the Refs of a Git
	// OriginalPaths rewrites the paths in a message to those that the operator
	// knows, since the roots are copies.
	OriginalPaths func(message string) string
}

// A Pool is a set of Python processes. It is safe for concurrent use.
type Pool struct {
	*worker.Pool
	// Setup must be set before the first Render. It depends on the master's config,
	// which the same processes read.
	Setup Setup

	python  string // the configured interpreter, if any
	showRef func(*exec.Cmd)
	setUp   sync.Map // the processes that have been given the Setup
}

// NewPool returns a pool that the caller must close. python is the configured interpreter, or ""
// to find one. showRef is called for each process before it starts.
func NewPool(python string, showRef func(*exec.Cmd)) *Pool {
	p := &Pool{python: python, showRef: showRef}
	p.Pool = worker.NewPool(worker.Options{Start: p.process, MaxReply: MaxReply})
	return p
}

// Render makes one request. If its process hangs or dies, only this request fails.
func (p *Pool) Render(ctx context.Context, req Request) (*Reply, error) {
	var reply Reply
	err := p.Do(ctx, renderTimeout, func(process *worker.Process) (float64, error) {
		if _, done := p.setUp.LoadOrStore(process, true); !done {
			req.Setup = p.Setup.message()
		}
		err := process.Ask(req, &reply)
		return reply.Cost, err
	})
	if err != nil {
		return nil, explain(err)
	}
	reply.rewritePaths(p.Setup.OriginalPaths)
	return &reply, nil
}

// Call runs one of the CALLS of bridge_render.py, which need no Setup.
func (p *Pool) Call(ctx context.Context, function string, args map[string]any, result any) error {
	return p.call(ctx, renderTimeout, function, args, result)
}

func (p *Pool) call(ctx context.Context, limit time.Duration, function string, args map[string]any, result any) error {
	var reply Reply
	err := p.Do(ctx, limit, func(process *worker.Process) (float64, error) {
		err := process.Ask(map[string]any{"call": function, "args": args}, &reply)
		return reply.Cost, err
	})
	if err != nil {
		return explain(err)
	} else if reply.Error != "" {
		return errors.New(reply.Error)
	}
	return json.Unmarshal(reply.Data, result)
}

// LoadMaster has Salt read a master's config, for master.Read.
func (p *Pool) LoadMaster(m *master.Config) error {
	if _, err := FindPython(p.python); err != nil {
		return fmt.Errorf("cannot read %s: %w", m.File, err)
	}
	return p.Call(context.Background(), "read_config", map[string]any{"path": m.File}, m)
}

func explain(err error) error {
	ended, hasEnded := errors.AsType[*worker.EndedError](err)
	switch {
	case errors.Is(err, worker.ErrTimeout):
		return errors.New("rendering took too long; look for a template that loops or waits")
	case errors.Is(err, worker.ErrTooLarge):
		return fmt.Errorf("it is larger than the limit of %d MiB; ship large files as states' sources", MaxReply>>20)
	case !hasEnded:
		return err
	case strings.Contains(ended.LastLine, "No module named 'salt"):
		return fmt.Errorf("%s does not have Salt; %s", ended.Program, howToGetSalt)
	}
	return fmt.Errorf("the renderer in %s ended: %s", ended.Program, cmp.Or(ended.LastLine, "a template made it exit, or it was killed"))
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
		return nil, errors.New("this needs Salt, which is not on the bastion; " + howToGetSalt)
	}
	python := worker.Interpreter(script, "python", "bin/python3", "python3")
	if python == nil {
		return nil, fmt.Errorf("cannot tell which Python runs %s; set salt.python", script)
	}
	return python, nil
}

func (p *Pool) process() (*worker.Process, error) {
	python, err := FindPython(p.python)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "bridge-salt-")
	if err != nil {
		return nil, err
	}
	if err := os.CopyFS(scratch, scripts); err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	cmd := exec.Command(python[0], append(python[1:], "-c", "import sys; sys.path.insert(0, '.'); import bridge_render; bridge_render.main()")...)
	cmd.Dir = scratch // Python imports from its working directory
	p.showRef(cmd)
	return &worker.Process{Cmd: cmd, Cleanup: func() { os.RemoveAll(scratch) }, Setup: scratch}, nil
}

func (s Setup) message() map[string]any {
	return map[string]any{
		"file_roots": rootsMap(s.FileRoots), "pillar_roots": rootsMap(s.PillarRoots), "git_refs": s.GitRefs,
		"master": pydata.Merge(s.Master.Settings), "master_file": s.Master.File, "master_id": s.Master.ID(), "nodegroups": s.Master.Nodegroups(), "not_rendered": master.NotRendered,
	}
}

func rootsMap(roots config.Roots) *pydata.Map {
	m := &pydata.Map{}
	for _, env := range roots {
		m.Set(env.Name, pydata.Strings(env.Dirs))
	}
	return m
}
