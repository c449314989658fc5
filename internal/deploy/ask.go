package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"bridge/internal/action"
	"bridge/internal/site"
	"bridge/internal/text/lines"
	"bridge/inventory"
	"bridge/runner"
)

// ErrNoPlay is returned by Ask if the host has no play of the question's kind.
var ErrNoPlay = errors.New("no such play runs on the host")

// A Question is put to one host, in the place of its first play of some kind, and applies nothing.
type Question struct {
	Host      *inventory.Host
	Playbooks []site.Playbook
	Kind      string        // of the play
	Asker     action.Engine // loads that play, and keeps the answer
	Engines   action.Engines
	// IncludeDisabled is as for a Request.
	IncludeDisabled bool
}

// Ask puts a question to its host. That is no run: it leaves a line in the audit trail,
// and neither a record nor logs. So if the turn fails, LastLines has the end of its output.
// The read_only plays that register a value before the host's play run first.
func Ask(ctx context.Context, gen *site.Generation, q Question) (_ runner.Result, err error) {
	r := newRun(ctx, gen.Site, Request{Playbooks: q.Playbooks, Engines: q.Engines, Limit: q.Host.ID})
	r.gen = gen
	defer r.close()
	if q.IncludeDisabled {
		if r.overridden, err = r.named(); err != nil {
			return runner.Result{}, err
		}
	}
	if _, err := gen.OpenSecrets(); err != nil {
		return runner.Result{}, err
	}
	if err := r.connect(); err != nil {
		return runner.Result{}, err
	}
	for _, book := range q.Playbooks {
		p := &playbookRun{run: r, book: book}
		plays, err := gen.Plan(book)
		if err != nil {
			return runner.Result{}, err
		}
		for _, play := range plays {
			switch {
			case play.Kind == q.Kind && slices.Contains(play.Matched, q.Host):
				if err := gen.CheckUnread(play); err != nil {
					return runner.Result{}, fmt.Errorf("%s: %w", play.Source, err)
				}
				defer gen.Audit(q.Host)
				return p.ask(q.Asker, play, q.Host), nil
			case play.Register != "" && play.ReadOnly && play.OnBastion():
				delete(r.registered, play.Register) // unless this play succeeds, no value stands in
				p.ask(q.Engines[play.Kind], play, play.Matched[0])
			}
		}
	}
	return runner.Result{}, ErrNoPlay
}

// ask has an engine load a play for one host, and takes its steps as visits. It returns the last one's result, masked.
func (p *playbookRun) ask(engine action.Engine, matched site.MatchedPlay, h *inventory.Host) (result runner.Result) {
	play := p.newPlay(p.gen, matched, func(other *inventory.Host) bool { return other == h })
	maps.Copy(play.Registered, p.registered)
	p.recognise(p.gen, play.Targets)
	var output maskedTail
	output.masking = p.gen.Mask.Writer(&output.tail)
	gen, err := play.GenerationOf(h)
	if play.Generation = gen; err == nil {
		err = p.loadSteps(engine, play.BoundPlay)(p.untilStop, func(step action.Step) []runner.Outcome {
			timeout := p.timeout(play.BoundPlay)
			result = p.visit(p.untilStop, visit{gen: p.gen, play: matched, host: h, action: step.Action, timeout: timeout, log: &output, unlocked: step.Unlocked})
			return []runner.Outcome{{Host: h, Result: result}}
		})
	}
	if err != nil {
		result.Status, result.Reason = runner.StatusOf(err), err.Error()
	}
	if result.Status.Converged() {
		maps.Copy(p.registered, play.Registered)
	}
	result.Reason, result.LastLines = p.gen.Mask.String(result.Reason), output.end()
	return result
}

// A maskedTail keeps the end of a host's output. Several goroutines may write to it at once.
type maskedTail struct {
	mu      sync.Mutex
	masking io.WriteCloser // writes to tail
	tail    lines.Tail
}

func (t *maskedTail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.masking.Write(p)
}

func (t *maskedTail) end() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.masking.Close()
	return t.tail.String()
}
