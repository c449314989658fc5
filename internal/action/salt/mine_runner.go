package salt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"bridge/internal/action/salt/renderer"
)

// maxRenders is how often a file is rendered again, each time with the answers
// to the questions that the last answers led to.
const maxRenders = 10

type runnerKey struct{}

// withRunner returns a context in which a function answers the runners
// of all that is rendered.
func withRunner(ctx context.Context, answer func(question) ([]byte, error)) context.Context {
	return context.WithValue(ctx, runnerKey{}, answer)
}

// renderWithMine renders until the file's runners have had an answer to each of
// their questions. No process waits meanwhile, since an answer may need
// another host's pillar.
func (p *Pillars) renderWithMine(ctx context.Context, req renderer.Request) (*renderer.Reply, error) {
	answer, given := ctx.Value(runnerKey{}).(func(question) ([]byte, error))
	if !given {
		answer = p.minions.runnerAnswer
	}
	req.Answers = map[string]json.RawMessage{}
	for range maxRenders {
		rendered, err := p.Renderer.Render(ctx, req)
		if err != nil || len(rendered.Questions) == 0 {
			return rendered, err
		}
		for _, line := range slices.Compact(slices.Sorted(slices.Values(rendered.Questions))) {
			q, err := runnerQuestion([]byte(line))
			if err != nil {
				return nil, err
			}
			if req.Answers[line], err = answer(q); err != nil {
				return nil, err
			}
		}
	}
	return nil, fmt.Errorf("it still calls runners with new arguments after %d renders; give it fixed ones", maxRenders)
}

// runnerQuestion reads a question from the renderer, which unlike a host's may name a store.
func runnerQuestion(line []byte) (question, error) {
	var asked struct {
		question
		Store masterStore `json:"store"`
	}
	if json.Unmarshal(line, &asked) != nil {
		return question{}, errors.New("a runner was called with a tgt_type that is not a text; correct the call")
	}
	asked.store = asked.Store
	return asked.question, nil
}
