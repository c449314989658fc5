package salt

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// maxFunctions is the number of functions that one mine.get may ask for.
const maxFunctions = 100

// sharing connects one play's hosts to the mine.
type sharing struct {
	*minionCache
	play  *action.BoundPlay
	peers []site.MatchedPlay // the site's Salt plays
	hosts []*inventory.Host  // those that the peers match
	// neverRepeat keeps a step from being repeated when the mine changes. An
	// orchestration file's steps are right only in their order, and a function may
	// not be safe to call twice.
	neverRepeat bool

	gathered bool        // the gathering steps have been taken
	asked    atomic.Bool // a host has called mine.get

	stragglers action.Stragglers
}

func newSharing(play *action.BoundPlay, pillars *Pillars) *sharing {
	s := &sharing{minionCache: pillars.minions, play: play, peers: play.Peers("salt", "orchestrate")}
	seen := map[string]bool{}
	for _, peer := range s.peers {
		for _, h := range peer.Matched {
			if !seen[h.ID] {
				seen[h.ID] = true
				s.hosts = append(s.hosts, h)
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
	found, err := a.askLine(line)
	if err != nil {
		return nil, err
	}
	return found.Stamped()
}

// stamper returns a function that gives the stamp of what a host's question would get now.
func (s *sharing) stamper(h *inventory.Host) func(string) (string, error) {
	return func(line string) (string, error) {
		found, err := (&asker{sharing: s, host: h}).askLine(line)
		return found.Stamp, err
	}
}

func (a *asker) askLine(line string) (action.Answer, error) {
	var q struct {
		question
		Minions bool `json:"minions"` // minion.list asks for the names of all
	}
	if err := json.Unmarshal([]byte(line), &q); err != nil {
		return action.Answer{}, errors.New("mine.get was called with a tgt_type that is not a text; correct the call")
	}
	if q.Minions {
		names, err := a.ask(a.host, question{store: keysStore, Tgt: "*", TgtType: "glob"})
		return action.Answer{Stamp: names.Stamp, Data: func() ([]byte, error) {
			list, err := names.Data()
			return fmt.Appendf(nil, `{"names":%s}`, list), err
		}}, err
	}
	return a.ask(a.host, q.question)
}

// runner replies to the runners in the host's pillar.
func (a *asker) runner(q question) ([]byte, error) {
	found, err := a.ask(nil, q)
	if err != nil {
		return nil, err
	}
	return found.Data()
}

// ask answers a question as for a reader, which is nil for the runner, unless the
// host has to wait for others to report.
func (a *asker) ask(reader *inventory.Host, q question) (found action.Answer, err error) {
	a.asked.Store(true)
	checked := func() (action.Answer, error) {
		if err := a.await(a.host, q); err != nil {
			return action.Answer{}, err
		}
		return a.minionCache.answer(reader, q)
	}
	if a.neverRepeat {
		found, err = checked()
	} else {
		found, err = a.play.Ask(a.host, checked)
	}
	if names, _ := q.functions(); err == nil {
		a.collected = append(a.collected, names...)
	}
	return found, err
}

// await returns an error if the answer may lack a host that has never reported.
func (s *sharing) await(asker *inventory.Host, q question) error {
	names, _ := q.functions()
	if len(names) == 0 {
		return nil
	} else if len(names) > maxFunctions {
		return fmt.Errorf("mine.get was asked for more than %d functions at once; ask for fewer", maxFunctions)
	}
	stragglers := s.stragglers.Now(s.gen.Reports, facts.Salt, func() []*inventory.Host { return s.hosts },
		func(_ *inventory.Host, report *facts.Report) bool { return !report.Reported() })
	isNew := slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(s.report(asker).Asked, name) })
	neverReported := s.hostsInQuestion(asker, q, stragglers, func(h *inventory.Host) bool { return isNew || s.report(h).Problem != nil })
	for _, name := range names {
		if err := s.play.Awaited(facts.Salt, asker, name, neverReported); err != nil {
			return err
		}
		if slices.Contains(s.report(asker).Asked, name) {
			continue
		}
		var ids []string
		for _, h := range s.hostsInQuestion(asker, q, s.hosts, func(h *inventory.Host) bool { return h != asker && s.hasUnsentFunction(h, name) && s.play.Live(h) }) {
			ids = append(ids, h.ID)
		}
		if len(ids) > 0 {
			return runner.Blocked.Errorf("it would collect %s for the first time, and these hosts have not reported since their pillar gained it: %s; mend them, or disable them", name, plain.Some(ids))
		}
	}
	return nil
}

// warnOfAbsentEntries names the functions that a host has asked for and that no host
// has. A master may have had them, from a mine.send that will not run again.
func (a *asker) warnOfAbsentEntries(result *runner.Result) {
	for _, name := range a.collected {
		if name != cachedData && !slices.ContainsFunc(a.hosts, func(h *inventory.Host) bool { return a.parsed(h.ID).entries[name].Value != nil }) {
			result.Warn(fmt.Sprintf("no host has %s in the mine; add it to mine_functions, or if a state sent it to a master once, send it again with bridge call HOST mine.send", name))
		}
	}
}
