// Package compiler runs Puppet's own compiler, file server and report processors on the
// bastion. The Ruby that it runs is in this folder and in ../hooks, and starts in main.rb.
package compiler

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"bridge/internal/system/sandbox"
	"bridge/internal/worker"
)

//go:embed *.rb
var scripts embed.FS

// maxReply is the size of the largest catalog, in bytes.
const maxReply = 64 << 20

// Setup is what all of a pool's requests have in common.
type Setup struct {
	Settings *Settings
	User     User
	Size     int // as for worker.Options
	// Files holds, by path, the content that the compiler sees there.
	Files map[string][]byte
	// Folders are the paths at which it sees the code. They are empty until Add fills them.
	Folders []string
	// Hidden lists the paths that it cannot open.
	Hidden []string
	// Grafts show it a ref in place of the live checkouts.
	Grafts []sandbox.Graft
	// Discard throws away whatever it writes.
	Discard bool
}

// A Pool is a set of compilers with one view of the code. It is safe for concurrent use.
type Pool struct {
	setup   Setup
	workers *worker.Pool

	mu   sync.Mutex
	view *view // nil until it is needed
}

// NewPool returns a pool that the caller must close. It starts and copies nothing yet.
func NewPool(setup Setup) *Pool {
	p := &Pool{setup: setup}
	p.workers = worker.NewPool(worker.Options{Start: p.process, Size: setup.Size, MaxReply: maxReply})
	return p
}

// Prepare starts a compiler, so that it is ready when a host has gathered its facts.
func (p *Pool) Prepare() { p.workers.Prepare() }

// Close ends the compilers, and removes the copy of the code.
func (p *Pool) Close() error {
	p.workers.Close()
	if p.view == nil {
		return nil
	}
	return p.view.remove()
}

func (p *Pool) process() (*worker.Process, error) {
	v, err := p.openView()
	if err != nil {
		return nil, err
	}
	s := p.setup.Settings
	env := append(p.setup.User.Environment(),
		// Garbage collection in a fork copies most of the parent's memory. These settings leave
		// enough room that few forks collect.
		"RUBY_GC_HEAP_FREE_SLOTS_MIN_RATIO=0.5", "RUBY_GC_HEAP_FREE_SLOTS_MAX_RATIO=0.9", "RUBY_GC_MALLOC_LIMIT=67108864", "RUBY_GC_MALLOC_LIMIT_MAX=134217728",
		"RUBY_GC_OLDMALLOC_LIMIT=134217728",
	)
	setup := struct {
		Master
		Server map[string]string `json:"server"`
		Files  []string          `json:"files"`
	}{s.Master, serverFacts(s.Master.Name), slices.AppendSeq([]string{}, maps.Keys(p.setup.Files))}
	argv := append(slices.Clip(s.Ruby), scriptsFolder+"/main.rb")
	return &worker.Process{Cmd: sandbox.Command(v.file, env, argv), Setup: setup}, nil
}

// serverFacts describes the bastion, as $server_facts described the master.
func serverFacts(name string) map[string]string {
	facts := map[string]string{"servername": name}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		network, ok := address.(*net.IPNet)
		if !ok || !network.IP.IsGlobalUnicast() {
			continue
		}
		fact := map[bool]string{true: "serverip", false: "serverip6"}[network.IP.To4() != nil]
		if facts[fact] == "" {
			facts[fact] = network.IP.String()
		}
	}
	return facts
}

// Ask makes one request. If its compiler hangs or dies, only this request fails. A failure within
// Puppet, such as a syntax error, is in the reply's Error and is not returned as an error.
func (p *Pool) Ask(ctx context.Context, limit time.Duration, request Request, helpers Helpers) (*Reply, error) {
	var last message
	err := p.workers.Do(ctx, limit, func(process *worker.Process) (float64, error) {
		for next := any(request); next != nil; next = helpers.answer(&last) {
			last = message{}
			if err := process.Ask(next, &last); err != nil {
				return 0, err
			}
		}
		return last.Cost, nil
	})
	ended, hasEnded := errors.AsType[*worker.EndedError](err)
	switch {
	case errors.Is(err, worker.ErrTimeout):
		return nil, fmt.Errorf("the compiler on the bastion took longer than %s; look for code that loops or waits", limit)
	case errors.Is(err, worker.ErrTooLarge):
		return nil, fmt.Errorf("its catalog is larger than the limit of %d MiB; serve large files by source, and not as content", maxReply>>20)
	case hasEnded:
		return nil, fmt.Errorf("the compiler on the bastion ended: %s", ended.LastLine)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; the compiler needs namespaces of its own, so run bridge as root with CAP_SYS_ADMIN, or allow user namespaces", err)
	case err != nil:
		return nil, err
	}
	return &last.Reply, nil
}

// answer returns what to tell the compiler next, or nil if it has replied.
func (h Helpers) answer(m *message) any {
	var answer any
	var err error
	switch {
	case m.Collect != "":
		var found []byte
		found, err = h.Collect(m.Collect)
		answer = json.RawMessage(found)
	case m.Decrypt != "":
		answer, err = h.Decrypt(m.Decrypt)
	case m.Show != "":
		err = h.Show(m.Show)
	default:
		return nil
	}
	if err != nil {
		return map[string]string{"error": err.Error()}
	}
	return map[string]any{"answer": answer}
}
