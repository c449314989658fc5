package mine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// maxFunctions is the number of functions that one mine.get may ask for.
const maxFunctions = 100

// A Sharing connects one play's hosts to the mine.
type Sharing struct {
	// NeverRepeat keeps a step from being repeated when the mine changes. An
	// orchestration file's steps are right only in their order, and a function may
	// not be safe to call twice.
	NeverRepeat bool

	cache    *Cache
	play     *action.BoundPlay
	reporter Reporter
	peers    []site.MatchedPlay // the site's Salt plays, this one first
	hosts    []*inventory.Host  // those that the peers match

	gathered   bool        // the gathering steps have been taken
	asked      atomic.Bool // a host has called mine.get
	stragglers action.Stragglers
}

// Share returns a play's connection to the mine.
func (c *Cache) Share(play *action.BoundPlay, reporter Reporter) *Sharing {
	s := &Sharing{cache: c, play: play, reporter: reporter, peers: play.Peers("salt", "orchestrate")}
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

// AnswerMaster answers a runner of an orchestration file. It returns an error if the
// answer may lack a host that has never reported.
func (s *Sharing) AnswerMaster(q renderer.Question) ([]byte, error) {
	if err := s.await(&inventory.Host{ID: s.cache.pillars.Code.Master.ID()}, question{Question: q}); err != nil {
		return nil, err
	}
	return s.cache.AnswerRunner(q)
}

// An Asker is one host's use of the mine during its turn. The host may ask itself, or
// through the runners in its pillar.
type Asker struct {
	sharing   *Sharing
	host      *inventory.Host
	collected []string // the functions for which it got an answer
}

// Asker returns an Asker for one turn of a host.
func (s *Sharing) Asker(h *inventory.Host) *Asker { return &Asker{sharing: s, host: h} }

// Answer replies to a question of host/modules/mine.py.
func (a *Asker) Answer(line string) ([]byte, error) {
	found, err := a.askLine(line)
	if err != nil {
		return nil, err
	}
	return found.Stamped()
}

// Stamper returns a function that gives the stamp of the current answer to a host's question.
func (s *Sharing) Stamper(h *inventory.Host) func(string) (string, error) {
	return func(line string) (string, error) {
		found, err := s.Asker(h).askLine(line)
		return found.Stamp, err
	}
}

func (a *Asker) askLine(line string) (action.Answer, error) {
	var q struct { // it has no Store, since a host must not read those
		Tgt     any    `json:"tgt"`
		Fun     any    `json:"fun"`
		TgtType string `json:"tgt_type"`
		Minions bool   `json:"minions"` // minion.list asks for the names of all
	}
	if err := json.Unmarshal([]byte(line), &q); err != nil {
		return action.Answer{}, errors.New("mine.get was called with a tgt_type that is not a text; correct the call")
	}
	if q.Minions {
		names, err := a.ask(a.host, renderer.Question{Store: renderer.KeysStore, Tgt: "*", TgtType: "glob"})
		return action.Answer{Stamp: names.Stamp, Data: func() ([]byte, error) {
			list, err := names.Data()
			return fmt.Appendf(nil, `{"names":%s}`, list), err
		}}, err
	}
	return a.ask(a.host, renderer.Question{Tgt: q.Tgt, Fun: q.Fun, TgtType: q.TgtType})
}

// AnswerRunner replies to a runner in the host's pillar.
func (a *Asker) AnswerRunner(q renderer.Question) ([]byte, error) { return dataOf(a.ask(nil, q)) }

// ask answers a question with what a reader may see. The reader is the host, or nil for
// a runner. It returns an error if the host has to wait for others to report.
func (a *Asker) ask(reader *inventory.Host, asked renderer.Question) (found action.Answer, err error) {
	s, q := a.sharing, question{Question: asked}
	s.asked.Store(true)
	checked := func() (action.Answer, error) {
		if err := s.await(a.host, q); err != nil {
			return action.Answer{}, err
		}
		return s.cache.answer(reader, q)
	}
	if s.NeverRepeat {
		found, err = checked()
	} else {
		found, err = s.play.Ask(a.host, checked)
	}
	if names, _ := q.functions(); err == nil {
		a.collected = append(a.collected, names...)
	}
	return found, err
}

// await returns an error if the answer may lack a host that has never reported.
func (s *Sharing) await(asker *inventory.Host, q question) error {
	names, _ := q.functions()
	if len(names) == 0 {
		return nil
	} else if len(names) > maxFunctions {
		return fmt.Errorf("mine.get was asked for more than %d functions at once; ask for fewer", maxFunctions)
	}
	stragglers := s.stragglers.Now(s.cache.gen.Reports, facts.Salt, func() []*inventory.Host { return s.hosts },
		func(_ *inventory.Host, report *facts.Report) bool { return !report.Reported() })
	isNew := slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(s.report(asker).Asked, name) })
	neverReported := s.cache.hostsInQuestion(asker, q, stragglers, func(h *inventory.Host) bool { return isNew || s.report(h).Problem != nil })
	for _, name := range names {
		if err := s.play.Awaited(facts.Salt, asker, name, neverReported); err != nil {
			return err
		}
		if slices.Contains(s.report(asker).Asked, name) {
			continue
		}
		behind := func(h *inventory.Host) bool { return h != asker && s.hasUnsentFunction(h, name) && s.play.Live(h) }
		if ids := site.IDs(s.cache.hostsInQuestion(asker, q, s.hosts, behind)); len(ids) > 0 {
			return runner.Blocked.Errorf("it would collect %s for the first time, and these hosts have not reported since their pillar gained it: %s; mend them, or disable them", name, plain.Some(ids))
		}
	}
	return nil
}

// WarnOfAbsentEntries names the functions that a host has asked for and that no host
// has. A master may have had them, from a mine.send that will not run again.
func (a *Asker) WarnOfAbsentEntries(result *runner.Result) {
	for _, name := range a.collected {
		if name != cachedData && !slices.ContainsFunc(a.sharing.hosts, func(h *inventory.Host) bool { return a.sharing.cache.parsed(h.ID).entries[name].Value != nil }) {
			result.Warn(fmt.Sprintf("no host has %s in the mine; add it to mine_functions, or if a state sent it to a master once, send it again with bridge call HOST mine.send", name))
		}
	}
}
