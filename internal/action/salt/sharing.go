package salt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/facts"
	"bridge/internal/site"
	"bridge/inventory"
)

// sharing connects one play's hosts to the mine.
type sharing struct {
	*minions
	play     *action.Play
	peers    []site.Play       // the site's Salt plays
	hosts    []*inventory.Host // of the peers
	gathered bool
	asked    atomic.Bool // a host has called mine.get
}

func newSharing(play *action.Play, pillars *Pillars) *sharing {
	s := &sharing{minions: pillars.minions, play: play, peers: play.Peers("salt", "orchestrate")}
	seen := map[string]bool{}
	for _, peer := range s.peers {
		for _, h := range peer.Matched {
			if !seen[h.ID] {
				seen[h.ID], s.hosts = true, append(s.hosts, h)
			}
		}
	}
	return s
}

// An asker is a host that may call mine.get in its turn, itself or through its pillar.
type asker struct {
	*sharing
	host      *inventory.Host
	collected []string // the functions for which it got an answer
}

// answer replies to host/modules/mine.py.
func (a *asker) answer(line string) ([]byte, error) {
	var q question
	if err := json.Unmarshal([]byte(line), &q); err != nil {
		return nil, errors.New("mine.get was called with a tgt_type that is not a text; correct the call")
	}
	return a.ask(q, func() ([]byte, error) {
		found, err := a.minions.answer(a.host, q)
		if err != nil {
			return nil, err
		}
		return json.Marshal(found)
	})
}

// runner replies to the runner's mine.get in the host's pillar.
func (a *asker) runner(q question) ([]byte, error) {
	return a.ask(q, func() ([]byte, error) { return a.runnerAnswer(q) })
}

func (a *asker) ask(q question, work func() ([]byte, error)) ([]byte, error) {
	a.asked.Store(true)
	data, err := a.play.Ask(a.host, func() ([]byte, error) {
		if err := a.await(a.host, q); err != nil {
			return nil, err
		}
		return work()
	})
	if names, _ := q.functions(); err == nil {
		a.collected = append(a.collected, names...)
	}
	return data, err
}

// await returns an error if the answer may lack a host that has never reported.
func (s *sharing) await(asker *inventory.Host, q question) error {
	names, _ := q.functions()
	if len(names) > maxFunctions {
		return fmt.Errorf("mine.get was asked for more than %d functions at once; ask for fewer", maxFunctions)
	}
	sources := s.awaited(q, s.hosts)
	for _, name := range names {
		if err := s.play.Awaited(facts.Salt, asker, name, sources); err != nil {
			return err
		}
	}
	return nil
}

// Limits on the calls of mine.get.
const (
	maxFunctions = 100
	// maxRenders is how often a file is rendered again, each time with the answers
	// to the questions that the last answers led to.
	maxRenders = 10
)

type runnerKey struct{}

// withRunner returns a context in which a function answers the runner's mine.get
// for all that is rendered.
func withRunner(ctx context.Context, answer func(question) ([]byte, error)) context.Context {
	return context.WithValue(ctx, runnerKey{}, answer)
}

// renderWithMine renders until the file has had an answer to each call of the
// runner's mine.get. No process waits meanwhile, since an answer may need
// another host's pillar.
func (p *Pillars) renderWithMine(ctx context.Context, req request) (*reply, error) {
	answer, given := ctx.Value(runnerKey{}).(func(question) ([]byte, error))
	if !given {
		answer = p.minions.runnerAnswer
	}
	req.Mine = map[string]json.RawMessage{}
	for range maxRenders {
		rendered, err := p.Renderer.render(ctx, req)
		if err != nil || len(rendered.Questions) == 0 {
			return rendered, err
		}
		for _, line := range slices.Compact(slices.Sorted(slices.Values(rendered.Questions))) {
			var q question
			if err := json.Unmarshal([]byte(line), &q); err != nil {
				return nil, errors.New("the runner's mine.get was called with a tgt_type that is not a text; correct the call")
			}
			if req.Mine[line], err = answer(q); err != nil {
				return nil, err
			}
		}
	}
	return nil, fmt.Errorf("it still calls the runner's mine.get with new arguments after %d renders; give it fixed ones", maxRenders)
}
