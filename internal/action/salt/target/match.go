package target

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"bridge/internal/action/salt/pydata"
)

// A Minion is what a target may ask about a host.
type Minion struct {
	ID string
	// Grains and Pillar return a mapping that has the given top-level key, if the
	// host has it. For the key "*" they return everything. Pillar is called
	// concurrently, and only if the rest of the target does not decide.
	Grains, Pillar func(key string) (map[string]any, error)
}

// A Result says whether a target holds for a minion. Err is an error from the
// minion only if the answer depends on what it could not give.
type Result struct {
	Holds bool
	Err   error
}

// Match is MatchAll for one minion.
func (t *Target) Match(m Minion) (bool, error) {
	result := t.MatchAll([]Minion{m})[0]
	return result.Holds, result.Err
}

// MatchAll returns a result for each minion. Salt is asked about all of them at
// once, and never twice about the same data.
func (t *Target) MatchAll(minions []Minion) []Result {
	results := make([]Result, len(minions))
	if t.byName != nil {
		for i, m := range minions {
			results[i].Holds = t.byName(m.ID)
		}
		return results
	}
	all := make([]*subject, len(minions))
	for i, m := range minions {
		all[i] = &subject{Minion: m, Result: &results[i]}
		all[i].describe(t.reads, false)
	}
	t.judge(all)
	var (
		again     []*subject
		rendering sync.WaitGroup // the renderer uses more cores if more callers wait
	)
	for _, s := range all {
		if s.Err != nil && t.ReadsPillar && !errors.Is(s.Err, ErrUnsupported) {
			again = append(again, s)
			rendering.Go(func() { s.describe(t.reads, true) })
		}
	}
	rendering.Wait()
	t.judge(again)
	return results
}

// A subject is a minion that is being matched.
type subject struct {
	Minion
	*Result
	known   string           // the data that the minion could give, as JSON by read
	unknown map[string]error // by read
	digest  [sha256.Size]byte
}

var errNotRendered = errors.New("its pillar is not rendered yet")

func (s *subject) describe(reads []string, withPillar bool) {
	known := map[string]any{}
	s.unknown = map[string]error{}
	for _, read := range reads {
		_, key, _ := strings.Cut(read, ":")
		data, err := map[string]any(nil), errNotRendered
		if !isOfPillar(read) {
			data, err = s.Grains(key)
		} else if withPillar {
			data, err = s.Pillar(key)
		}
		if value, has := data[key]; has && key != "*" {
			data = map[string]any{key: value}
		} else if key != "*" {
			data = nil
		}
		if s.unknown[read] = err; err == nil {
			known[read] = keepingFractions(data)
		}
	}
	text, _ := json.Marshal(known) // it has come from JSON or through pydata.Plain
	s.known, s.digest = string(text), sha256.Sum256(append(text, s.ID...))
}

// keepingFractions returns a copy of a value in which a float such as 2.0 is encoded as 2.0, and not as 2.
func keepingFractions(value any) any {
	switch v := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, item := range v {
			copied[key] = keepingFractions(item)
		}
		return copied
	case []any:
		return pydata.ListOf(v, keepingFractions)
	}
	return pydata.Plain(value)
}

// A verdict is Salt's answer about one minion.
type verdict struct {
	holds bool
	needs string // the unknown data that the answer depends on, such as grains:os, or ""
}

// judge fills in the subjects' results.
func (t *Target) judge(subjects []*subject) {
	for len(subjects) > 0 {
		var waiting []*subject
		batch := map[string]string{}
		for _, s := range subjects {
			if stored, ok := t.verdicts.Load(s.digest); ok {
				v := stored.(verdict)
				*s.Result = Result{v.holds, s.unknown[v.needs]}
			} else {
				waiting, batch[s.ID] = append(waiting, s), s.known
			}
		}
		if subjects = waiting; len(waiting) == 0 {
			return
		}
		a, err := t.ask(batch)
		for _, s := range waiting {
			if s.Err = err; err == nil && batch[s.ID] == s.known { // if two hosts share a name, only one was asked about; the other waits for the next round
				t.verdicts.Store(s.digest, verdict{a.Matched[s.ID], a.Undecided[s.ID]})
			}
		}
		if err != nil {
			return
		}
	}
}
