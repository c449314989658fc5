// Package renderer renders pillar, and files of the state tree, with Salt's own
// code on the bastion. The Python that it runs is in this folder, and starts in
// bridge_render.py.
package renderer

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"bridge/internal/action/salt/master"
	"bridge/internal/config"
)

// Setup is what all of a pool's renders have in common.
type Setup struct {
	Python                 string // as for FindPython
	FileRoots, PillarRoots config.Roots
	Master                 master.Config
	// OriginalPaths rewrites the paths in a message to those that the operator
	// knows, since the roots are copies.
	OriginalPaths func(message string) string
}

// A Pool is a set of Python processes that each serve one caller at a time. The
// first starts when it is needed, and there is at most one for each core. It is
// safe for concurrent use.
type Pool struct {
	setup Setup
	idle  chan *process

	mu        sync.Mutex
	processes int
	waiting   int     // callers that have no process yet
	startCost float64 // the CPU seconds of a process's start and first render
	cost      float64 // the CPU seconds of a later render, on average
}

// NewPool returns a pool that the caller must close.
func NewPool(setup Setup) *Pool {
	p := &Pool{setup: setup, idle: make(chan *process, runtime.GOMAXPROCS(0)), processes: 1}
	p.idle <- &process{}
	return p
}

// Render makes one request. If its process hangs or dies, only this request
// fails, and the next one starts a new process.
func (p *Pool) Render(ctx context.Context, req Request) (*Reply, error) {
	proc, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { p.idle <- proc }()
	first := proc.cmd == nil
	if first {
		if err := proc.start(p.setup); err != nil {
			return nil, err
		}
	}
	reply, err := proc.ask(ctx, req)
	if err != nil {
		return nil, err
	}
	p.grow(reply.Cost, first)
	reply.rewritePaths(p.setup.OriginalPaths)
	return reply, nil
}

// acquire waits for an idle process.
func (p *Pool) acquire(ctx context.Context) (*process, error) {
	p.addWaiting(1)
	defer p.addWaiting(-1)
	select {
	case proc := <-p.idle:
		return proc, nil
	case <-ctx.Done():
		return nil, contextError(ctx)
	}
}

func (p *Pool) addWaiting(callers int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting += callers
}

// grow notes what a render cost. It then adds processes, for as long as each
// would have more work waiting for it than it takes to start one.
func (p *Pool) grow(cost float64, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first {
		p.startCost = cost
		return
	}
	p.cost = (cost + 3*cmp.Or(p.cost, cost)) / 4
	for p.processes < min(cap(p.idle), 1+p.waiting) && float64(p.waiting)*p.cost > float64(p.processes)*p.startCost {
		p.processes++
		p.idle <- &process{}
	}
}

// Close ends the processes, once their callers have been served.
func (p *Pool) Close() {
	var stopped []*process
	for len(stopped) < p.size() {
		proc := <-p.idle
		proc.stop()
		stopped = append(stopped, proc)
	}
	for _, proc := range stopped {
		p.idle <- proc
	}
}

func (p *Pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.processes
}
