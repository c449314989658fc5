// Package worker keeps a pool of long-lived helper processes, such as Puppet's
// compiler and Salt's renderer. They speak JSON, one value on each line.
package worker

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"bridge/runner"
)

// Errors that callers can match, beside *EndedError.
var (
	ErrTimeout  = errors.New("it took too long")
	ErrTooLarge = errors.New("its reply is too large")
)

// stuckAfter is how long a process may serve one caller before others stop waiting for it.
const stuckAfter = 10 * time.Second

// Options describe a pool.
type Options struct {
	// Start returns a process that has not been started. It is called concurrently.
	Start func() (*Process, error)
	// Size is the most processes that work at once. By default it is one for each core. Up to Size
	// more may start, to stand in for processes that are stuck.
	Size     int
	MaxReply int // in bytes
}

// A Pool lends each of its processes to one caller at a time. The first process starts when it is
// needed, and others when enough work is waiting. It is safe for concurrent use.
type Pool struct {
	opts       Options
	idle       chan *slot
	stuckAfter time.Duration

	mu        sync.Mutex
	slots     int
	stuck     int     // processes that have served one caller for too long
	waiting   int     // callers that have no process yet
	startCost float64 // the CPU seconds of a process's start and first request
	cost      float64 // the CPU seconds of a later request, on average
}

// A slot holds a process. If it is empty, the caller who takes it starts one.
type slot struct{ *Process }

// NewPool returns a pool that the caller must close.
func NewPool(opts Options) *Pool {
	opts.Size = cmp.Or(opts.Size, runtime.GOMAXPROCS(0))
	p := &Pool{opts: opts, idle: make(chan *slot, 2*opts.Size), slots: 1, stuckAfter: stuckAfter}
	p.idle <- &slot{}
	return p
}

// Prepare starts a process for a request that is about to come, unless one has been started.
func (p *Pool) Prepare() {
	select {
	case s := <-p.idle:
		_ = p.start(s) // the request tries again, and reports the error
		p.idle <- s
	default:
	}
}

func (p *Pool) start(s *slot) error {
	if s.Process != nil {
		return nil
	}
	process, err := p.opts.Start()
	if err == nil {
		err = process.start(p.opts.MaxReply)
	}
	if err == nil {
		s.Process = process
	}
	return err
}

// Do calls talk with a process, and talk returns the CPU seconds that its request cost. If talk
// fails or takes longer than limit, the process is ended, and no other caller is affected.
func (p *Pool) Do(ctx context.Context, limit time.Duration, talk func(*Process) (cost float64, err error)) error {
	s, err := p.acquire(ctx)
	if err != nil {
		return err
	}
	defer func() { p.idle <- s }()
	if err := p.start(s); err != nil {
		return err
	}
	defer p.watch()()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	spare := context.AfterFunc(ctx, s.kill)
	cost, err := talk(s.Process)
	if !spare() {
		err = contextError(ctx)
	}
	if err != nil {
		s.stop()
		s.Process = nil
		return err
	}
	p.grow(cost, !s.used)
	s.used = true
	return nil
}

// acquire waits for an idle slot.
func (p *Pool) acquire(ctx context.Context) (*slot, error) {
	p.count(&p.waiting, 1)
	defer p.count(&p.waiting, -1)
	select {
	case s := <-p.idle:
		return s, nil
	case <-ctx.Done():
		return nil, contextError(ctx)
	}
}

// watch counts a process as stuck if done is not called in time.
func (p *Pool) watch() (done func()) {
	timer := time.AfterFunc(p.stuckAfter, func() { p.count(&p.stuck, 1) })
	return func() {
		if !timer.Stop() {
			p.count(&p.stuck, -1)
		}
	}
}

// count changes one of the pool's counters. It adds a slot if a caller is waiting and every
// process is stuck.
func (p *Pool) count(counter *int, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*counter += change
	if p.waiting > 0 && p.stuck >= p.slots && p.slots < cap(p.idle) {
		p.add()
	}
}

func (p *Pool) add() {
	p.slots++
	p.idle <- &slot{}
}

// grow notes what a request cost. It then adds slots for as long as the work that waits for each
// slot would cost more than starting a process.
func (p *Pool) grow(cost float64, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first {
		p.startCost = cost
		return
	}
	p.cost = (cost + 3*cmp.Or(p.cost, cost)) / 4
	for p.slots < min(p.opts.Size, 1+p.waiting) && float64(p.waiting)*p.cost > float64(p.slots)*p.startCost {
		p.add()
	}
}

// Close ends the processes, once their callers have been served.
func (p *Pool) Close() {
	var emptied int
	for ; emptied < p.size(); emptied++ {
		if s := <-p.idle; s.Process != nil {
			s.stop()
		}
	}
	for range emptied {
		p.idle <- &slot{}
	}
}

func (p *Pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.slots
}

// contextError explains why a request was cut short.
func contextError(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return runner.Blocked.Errorf("the run was interrupted")
	}
	return ErrTimeout
}
