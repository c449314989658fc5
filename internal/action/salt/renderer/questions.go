package renderer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// maxRenders limits how often a file is rendered again because the answers to its
// questions have led to new questions.
const maxRenders = 10

// A Question is what a runner would have asked its master. Without a Store, it is
// a call of mine.get.
type Question struct {
	Tgt     any    `json:"tgt"`
	Fun     any    `json:"fun"`
	TgtType string `json:"tgt_type"`
	Store   Store  `json:"store"`
}

// A Store is something that a master knows about its minions.
type Store string

// For the first two stores, a question's Tgt is a target. For the others it is one host's name.
const (
	KeysStore   Store = "keys" // the names that match
	UpStore     Store = "up"   // the addresses of the hosts that answer, by name
	GrainsStore Store = "grains"
	MineStore   Store = "mine"
	PillarStore Store = "pillar" // empty for a host that has never been reached
	ShownStore  Store = "shown"  // like PillarStore, but such a host is an error
)

// An Answerer answers a runner's question, in JSON.
type Answerer func(Question) ([]byte, error)

// AnswerText decodes a question as the renderer wrote it, and answers it.
func (answer Answerer) AnswerText(text []byte) (json.RawMessage, error) {
	var q Question
	if json.Unmarshal(text, &q) != nil {
		return nil, errors.New("a runner was called with a tgt_type that is not a text; correct the call")
	}
	return answer(q)
}

// RenderAnswering repeats a request until the file's runners have had an answer to
// each of their questions. It holds no process while it works out an answer, because
// that may need a process to render another host's pillar.
func (p *Pool) RenderAnswering(ctx context.Context, req Request, answer Answerer) (*Reply, error) {
	req.Answers = map[string]json.RawMessage{}
	for range maxRenders {
		reply, err := p.Render(ctx, req)
		if err != nil || len(reply.Questions) == 0 {
			return reply, err
		}
		for _, text := range slices.Compact(slices.Sorted(slices.Values(reply.Questions))) {
			if req.Answers[text], err = answer.AnswerText([]byte(text)); err != nil {
				return nil, err
			}
		}
	}
	return nil, fmt.Errorf("it still calls runners with new arguments after %d renders; give it fixed ones", maxRenders)
}
