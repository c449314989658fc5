package salt

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/target"
	"bridge/internal/facts"
	"bridge/internal/pyregex"
	"bridge/inventory"
)

// A question is a call of mine.get. If it comes from a host, it is untrusted input.
type question struct {
	Tgt     any    `json:"tgt"`
	Fun     any    `json:"fun"`
	TgtType string `json:"tgt_type"`
}

// functions returns the entries that are asked for. If single is set, the result
// of mine.get leaves out the level that names them.
func (q question) functions() (names []string, single bool) {
	if text, ok := q.Fun.(string); ok {
		names = slices.Compact(slices.Sorted(strings.SplitSeq(text, ",")))
		return names, len(names) == 1
	}
	list, _ := q.Fun.([]any)
	for _, name := range list {
		names = append(names, pydata.Text(name))
	}
	return names, false
}

// An answer is what host/modules/mine.py makes its result from.
type answer struct {
	Found  map[string]map[string]json.RawMessage `json:"found"` // by function, then by minion
	Single bool                                  `json:"single"`
	// Own are the functions for which the asker's own entries belong in the
	// result, so that it can add what it has only just sent.
	Own []string `json:"own"`
}

// A search answers one question, for a host or, if asker is nil, for the runner.
type search struct {
	*minionCache
	question
	asker   *inventory.Host
	target  *target.Target
	allowed map[string]bool // by allow_tgt and its type
}

// answer returns the entries that a host may see, or that the runner may if
// asker is nil. Nothing else leaves the bastion.
func (m *minionCache) answer(asker *inventory.Host, q question) (*answer, error) {
	names, single := q.functions()
	found := &answer{Found: map[string]map[string]json.RawMessage{}, Single: single, Own: []string{}}
	parsed, err := m.parse(q.Tgt, q.TgtType, true)
	if errors.Is(err, target.ErrUnsupported) {
		return nil, fmt.Errorf("mine.get: %w", err)
	} else if err != nil {
		m.gen.Warn(fmt.Sprintf("mine.get finds nothing for the target %q, as under a master: %v", pydata.Text(q.Tgt), err))
		return found, nil
	}
	sources, err := m.sources()
	if err != nil {
		return nil, err
	}
	s := &search{m, q, asker, parsed, map[string]bool{}}
	for _, name := range names {
		if !s.permitted(name) {
			continue
		}
		if found.Found[name], err = s.collect(name, sources); err != nil {
			return nil, fmt.Errorf("mine.get of %s: %w", name, err)
		}
		if asker != nil && s.matchesWithoutError(asker) {
			found.Own = append(found.Own, name)
		}
	}
	return found, nil
}

// runnerAnswer returns the result of the runner's mine.get.
func (m *minionCache) runnerAnswer(q question) ([]byte, error) {
	found, err := m.answer(nil, q)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(found.Found, func(_ string, entries map[string]json.RawMessage) bool { return len(entries) == 0 })
	names, _ := q.functions()
	if found.Single && len(found.Found) > 0 {
		return json.Marshal(found.Found[names[0]])
	}
	return json.Marshal(found.Found)
}

// sources returns the hosts that have a report, those of a region that is down included.
func (m *minionCache) sources() ([]*inventory.Host, error) {
	reports, err := m.gen.Reports.All(facts.Salt)
	var hosts []*inventory.Host
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		if h := m.gen.Fleet.Host(id); h != nil {
			hosts = append(hosts, h)
		} else if !m.gen.HasLeft(id, reports[id]) {
			hosts = append(hosts, &inventory.Host{ID: id, Name: id})
		}
	}
	return hosts, err
}

// collect returns the entries for one function that the asker wants and may see, by minion.
func (s *search) collect(name string, sources []*inventory.Host) (map[string]json.RawMessage, error) {
	found := map[string]json.RawMessage{}
	sources = slices.DeleteFunc(slices.Clone(sources), func(h *inventory.Host) bool {
		_, has := s.parsed(h.ID).entries[name]
		return !has
	})
	s.renderPillarsFor(s.target, sources)
	for _, h := range sources {
		e := s.parsed(h.ID).entries[name]
		wanted, err := s.matches(h)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether %q matches %s: %w", pydata.Text(s.Tgt), h.ID, err)
		}
		if wanted && e.AllowTgt != nil {
			if wanted, err = s.allows(e); err != nil {
				return nil, fmt.Errorf("the allow_tgt of %s: %w", h.ID, err)
			}
		}
		if wanted {
			found[h.Name] = e.Value
		}
	}
	return found, nil
}

// matches reports whether the question's target matches a host. It keeps the asker
// from reading that host's secrets by trying regexes on them, and from learning
// why that host's pillar does not render.
func (s *search) matches(h *inventory.Host) (bool, error) {
	minion := s.minion(h)
	minion.Pillar = func(key string) (map[string]any, error) {
		pillar, err := s.pillar(h)
		if err != nil {
			return nil, fmt.Errorf("it has no pillar; bridge pillar %s says why", h.ID)
		}
		if s.asker != nil && s.TgtType == "pillar_pcre" && (key == "*" || s.holdsSecret(pillar[key])) {
			return nil, fmt.Errorf("its pillar has secrets under %s, which a regex could spell out; use tgt_type='pillar'", key)
		}
		return pillar, nil
	}
	return s.target.Match(minion)
}

func (s *search) matchesWithoutError(h *inventory.Host) bool {
	holds, _ := s.matches(h)
	return holds
}

func (s *search) holdsSecret(value any) bool {
	printed := fmt.Sprint(value)
	return s.gen.Mask.String(printed) != printed
}

// allows judges an entry's allow_tgt, by trusted grains alone. Where a master
// would have taken the asker's word for another grain, it gives an error.
func (s *search) allows(e entry) (bool, error) {
	if s.asker == nil {
		return false, nil
	}
	key := fmt.Sprintf("%q %q", e.AllowTgt, e.AllowTgtType)
	if allowed, seen := s.allowed[key]; seen {
		return allowed, nil
	}
	parsed, err := s.parse(e.AllowTgt, e.AllowTgtType, false)
	if errors.Is(err, target.ErrUnsupported) {
		return false, err
	} else if err != nil {
		s.gen.Warn(fmt.Sprintf("the allow_tgt %q allows no host, as under a master: %v", pydata.Text(e.AllowTgt), err))
		return false, nil
	}
	allowed, err := parsed.Match(s.trusted(s.asker))
	if untrusted, ok := errors.AsType[*untrustedError](err); ok {
		claimed, unknown := parsed.Match(s.minion(s.asker))
		if claimed || unknown != nil {
			trusted := strings.Join(append(slices.Clone(s.pillars.Code.TrustedGrains), untrusted.grain), ", ")
			return false, fmt.Errorf("it reads the grain %s, which any host could set; allow G@bridge:groups:NAME instead, or write trusted_grains: [%s] under salt in bridge.yaml", untrusted.grain, trusted)
		}
		err = nil
	}
	s.allowed[key] = allowed
	return allowed, err
}

// permitted applies the master's mine_get, which lists by regex the functions
// that each minion may get.
func (s *search) permitted(function string) bool {
	setting := s.pillars.Code.Master.Get("mine_get")
	if setting == nil {
		return true
	}
	id := s.pillars.Code.Master.ID()
	if s.asker != nil {
		id = s.asker.Name
	}
	rules, _ := setting.(map[string]any)
	for minions, functions := range rules {
		list, _ := functions.([]any)
		if startsWith(id, minions) && slices.ContainsFunc(list, func(expr any) bool { return startsWith(function, pydata.Text(expr)) }) {
			return true
		}
	}
	return false
}

// startsWith is Python's re.match.
func startsWith(name, expr string) bool {
	regex, err := pyregex.Compile(expr, pyregex.Options{Anchored: true})
	if err != nil {
		return false
	}
	matches, _ := regex.MatchString(name)
	return matches
}

// hostsInQuestion returns the hosts that pass a test and that a question's target
// matches, or may match. The asker can tell from an error which they are, so they
// are matched with the same care for secrets as an answer is.
func (m *minionCache) hostsInQuestion(asker *inventory.Host, q question, hosts []*inventory.Host, test func(*inventory.Host) bool) (found []*inventory.Host) {
	parsed, err := m.parse(q.Tgt, q.TgtType, true)
	if err != nil {
		return nil
	}
	s := &search{minionCache: m, question: q, asker: asker, target: parsed}
	for _, h := range hosts {
		if !test(h) {
			continue
		}
		holds, err := s.matches(h)
		if holds || err != nil {
			found = append(found, h)
		}
	}
	return found
}
