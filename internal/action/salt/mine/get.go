package mine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/action/salt/target"
	"bridge/internal/record/facts"
	"bridge/inventory"
)

// A question is what a host or a runner asks. If it comes from a host, it is untrusted input.
type question struct {
	renderer.Question
	depth int // as in pillarAt
}

// functions returns the entries that are asked for. If single is set, the result
// of mine.get leaves out the level that names them.
func (q question) functions() (names []string, single bool) {
	if q.readsReports() {
		return []string{cachedData}, true
	}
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
	*Cache
	question
	asker   *inventory.Host
	target  *target.Target
	allowed map[string]bool // by audience

	shares map[string]action.Shares // by function
	own    []string                 // as in an answer
	stamp  hash.Hash
}

// search finds the entries that a host may see, or that the runner may if asker is nil.
func (c *Cache) search(asker *inventory.Host, q question) (*search, error) {
	parsed, err := c.matcher.Parse(q.Tgt, q.TgtType, true)
	s := &search{c, q, asker, parsed, map[string]bool{}, map[string]action.Shares{}, []string{}, sha256.New()}
	if errors.Is(err, target.ErrUnsupported) {
		return nil, fmt.Errorf("mine.get: %w", err)
	} else if err != nil {
		c.gen.Warn(fmt.Sprintf("mine.get finds nothing for the target %q, as under a master: %v", pydata.Text(q.Tgt), err))
		return s, nil
	}
	names, _ := q.functions()
	for _, name := range names {
		if !s.permitted(name) {
			continue
		}
		sum, err := s.collect(name)
		if err != nil {
			return nil, fmt.Errorf("mine.get of %s: %w", name, err)
		}
		isOwn := asker != nil && s.matchesWithoutError(asker)
		if isOwn {
			s.own = append(s.own, name)
		}
		fmt.Fprintf(s.stamp, "%q %s %t\n", name, sum, isOwn)
	}
	return s, nil
}

// entries returns what was found, by function and then by minion. Nothing else leaves the bastion.
func (s *search) entries() map[string]map[string]json.RawMessage {
	found := map[string]map[string]json.RawMessage{}
	for name, shares := range s.shares {
		found[name] = map[string]json.RawMessage{}
		for _, share := range shares.List {
			if s.allowed[share.Audience] {
				found[name][share.Name] = share.Data
			}
		}
	}
	return found
}

// answer returns the result of a host's mine.get, or of the runner's if asker is nil.
func (c *Cache) answer(asker *inventory.Host, q question) (action.Answer, error) {
	if q.Store != "" {
		return c.answerFromStore(q)
	}
	s, err := c.search(asker, q)
	if err != nil {
		return action.Answer{}, err
	}
	return action.Answer{Stamp: hex.EncodeToString(s.stamp.Sum(nil)), Data: func() ([]byte, error) {
		found := s.entries()
		names, single := q.functions()
		if asker != nil {
			return json.Marshal(answer{found, single, s.own})
		}
		maps.DeleteFunc(found, func(_ string, entries map[string]json.RawMessage) bool { return len(entries) == 0 })
		if single && len(found) > 0 {
			return json.Marshal(found[names[0]])
		}
		return json.Marshal(found)
	}}, nil
}

// AnswerRunner answers a runner from the reports as they are, and waits for no host.
func (c *Cache) AnswerRunner(q renderer.Question) ([]byte, error) {
	return dataOf(c.answer(nil, question{Question: q}))
}

func dataOf(found action.Answer, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return found.Data()
}

// collect finds the entries of one function on the hosts that the target matches. It
// returns a digest of those that the asker may see.
func (s *search) collect(name string) (sum action.Sum, _ error) {
	key, _ := json.Marshal([]any{s.Tgt, s.TgtType, name, s.asker == nil})
	tally := facts.Derived[action.Tally](s.gen.Reports, s.Cache, string(key))
	shares, err := tally.Now(s.gen.Reports, facts.Salt, s.reporters, func(ids []string) ([]*action.Share, error) { return s.sharesOf(name, ids) })
	if err != nil {
		return sum, err
	}
	s.shares[name] = shares
	for _, audience := range slices.Sorted(maps.Keys(shares.Sums)) {
		if s.allowed[audience], err = s.allows(audience); err != nil {
			at := slices.IndexFunc(shares.List, func(share *action.Share) bool { return share.Audience == audience })
			return sum, fmt.Errorf("the allow_tgt of %s: %w", shares.List[at].Host, err)
		}
		if s.allowed[audience] {
			sum = sum.With(shares.Sums[audience])
		}
	}
	return sum, nil
}

func (c *Cache) reporters() ([]string, error) {
	reports, err := c.gen.Reports.All(facts.Salt)
	return slices.Collect(maps.Keys(reports)), err
}

// sharesOf returns the entries for one function of those among some hosts that the
// target matches. The hosts of a region that is down count too.
func (s *search) sharesOf(name string, ids []string) (shares []*action.Share, _ error) {
	var sources []*inventory.Host
	for _, id := range ids {
		last := s.parsed(id)
		if _, has := last.entries[name]; has && !s.gen.HasLeft(id, last.from) {
			sources = append(sources, cmp.Or(s.gen.Fleet.Host(id), &inventory.Host{ID: id, Name: id}))
		}
	}
	for i, result := range matchAll(s.target, sources, s.guarded) {
		h := sources[i]
		if result.Err != nil {
			return nil, fmt.Errorf("cannot tell whether %q matches %s: %w", pydata.Text(s.Tgt), h.ID, result.Err)
		}
		if e, has := s.parsed(h.ID).entries[name]; result.Holds && has {
			shares = append(shares, &action.Share{Host: h.ID, Name: h.Name, Audience: audienceOf(e), Data: e.Value})
		}
	}
	return shares, nil
}

// guarded describes a host to the question's target. It keeps the asker
// from reading that host's secrets by trying regexes on them, and from learning
// why that host's pillar does not render.
func (s *search) guarded(h *inventory.Host) target.Minion {
	minion := s.minion(h)
	minion.Pillar = func(key string) (map[string]any, error) {
		pillar, err := s.plainPillar(h)
		if err != nil {
			return nil, fmt.Errorf("it has no pillar; bridge pillar %s says why", h.ID)
		}
		if s.asker != nil && s.TgtType == "pillar_pcre" && (key == "*" || s.holdsSecret(pillar[key])) {
			return nil, fmt.Errorf("its pillar has secrets under %s, which a regex could spell out; use tgt_type='pillar'", key)
		}
		return pillar, nil
	}
	return minion
}

func (s *search) matchesWithoutError(h *inventory.Host) bool {
	holds, _ := s.target.Match(s.guarded(h))
	return holds
}

func (s *search) holdsSecret(value any) bool {
	printed := fmt.Sprint(value)
	return s.gen.Mask.String(printed) != printed
}

// permitted applies the master's mine_get, which lists by regex the functions
// that each minion may get.
func (s *search) permitted(function string) bool {
	if s.pillars.Code.Master.Get("mine_get") == nil {
		return true
	}
	id := s.pillars.Code.Master.ID()
	if s.asker != nil {
		id = s.asker.Name
	}
	return s.pillars.Code.Master.Grants("mine_get", id, function)
}

// hostsInQuestion returns the hosts that pass a test and that a question's target
// matches, or may match. The asker may see their names in an error, so they
// are matched through guarded, as the hosts in an answer are.
func (c *Cache) hostsInQuestion(asker *inventory.Host, q question, hosts []*inventory.Host, test func(*inventory.Host) bool) (found []*inventory.Host) {
	parsed, err := c.matcher.Parse(q.Tgt, q.TgtType, true)
	if err != nil {
		return nil
	}
	s := &search{Cache: c, question: q, asker: asker, target: parsed}
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return !test(h) })
	for i, result := range matchAll(parsed, hosts, s.guarded) {
		if result.Holds || result.Err != nil {
			found = append(found, hosts[i])
		}
	}
	return found
}
