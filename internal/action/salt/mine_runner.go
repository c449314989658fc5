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

// withRunner returns a context in which a function answers the runner's mine.get
// for all that is rendered.
func withRunner(ctx context.Context, answer func(question) ([]byte, error)) context.Context {
	return context.WithValue(ctx, runnerKey{}, answer)
}

// renderWithMine renders until the file has had an answer to each call of the
// runner's mine.get. No process waits meanwhile, since an answer may need
// another host's pillar.
func (p *Pillars) renderWithMine(ctx context.Context, req renderer.Request) (*renderer.Reply, error) {
	answer, given := ctx.Value(runnerKey{}).(func(question) ([]byte, error))
	if !given {
		answer = p.minions.runnerAnswer
	}
	req.Mine = map[string]json.RawMessage{}
	for range maxRenders {
		rendered, err := p.Renderer.Render(ctx, req)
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
