package salt

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
	"bridge/runner"
)

// A masterStore is something that a master knows of its minions, and that runners read.
type masterStore string

// For the first two, a question's Tgt is a target. For the others it is one name.
const (
	keysStore   masterStore = "keys" // the names that match
	upStore     masterStore = "up"   // the addresses of the hosts that answer, by name
	grainsStore masterStore = "grains"
	mineStore   masterStore = "mine"
	pillarStore masterStore = "pillar" // empty for a host that has never been reached
	shownStore  masterStore = "shown"  // like pillarStore, for a host that must have one
)

// cachedData stands among the mine's functions for what runners read of hosts' reports.
const cachedData = "the master's cache"

// readsReports reports whether the answer from a store is incomplete until its hosts have reported.
func (q question) readsReports() bool {
	return q.store == grainsStore || q.store == mineStore || q.store == keysStore && q.TgtType != "glob" && q.TgtType != "list"
}

// findMinions returns the hosts that the site's Salt plays match, and those that have reported.
func (m *minionCache) findMinions() map[string]*inventory.Host {
	minions := map[string]*inventory.Host{}
	for _, h := range m.gen.Fleet.Hosts() {
		if m.gen.Reports.Get(facts.Salt, h.ID).Reported() {
			minions[h.Name] = h
		}
	}
	for _, play := range m.gen.ConfiguredPlays() {
		if play.Kind == "salt" || play.Kind == "orchestrate" {
			for _, h := range play.Matched {
				minions[h.Name] = h
			}
		}
	}
	return minions
}

// minionsOf returns the hosts that a master would send a job for a target to, in the order of their names.
func (m *minionCache) minionsOf(tgt any, kind string) ([]*inventory.Host, error) {
	parsed, err := m.parse(tgt, kind, false)
	if err != nil {
		return nil, fmt.Errorf("the target %q: %w", pydata.Text(tgt), err)
	}
	all := slices.SortedFunc(maps.Values(m.keys()), func(a, b *inventory.Host) int { return strings.Compare(a.Name, b.Name) })
	matched, unknown := m.selectHosts(parsed, all)
	for _, h := range all {
		if unknown[h] != nil && m.gen.Reports.Get(facts.Salt, h.ID).Reported() {
			return nil, fmt.Errorf("cannot tell whether %q matches %s; bridge hosts -C says why", pydata.Text(tgt), h.ID)
		}
	}
	return matched, nil
}

func (m *minionCache) answerFromStore(q question) (action.Answer, error) {
	value, err := m.readStore(q)
	if err != nil {
		return action.Answer{}, fmt.Errorf("a runner: %w", err)
	}
	data, err := json.Marshal(value)
	sum := sha256.Sum256(data)
	return action.Answer{Stamp: hex.EncodeToString(sum[:]), Data: func() ([]byte, error) { return data, nil }}, err
}

func (m *minionCache) readStore(q question) (any, error) {
	h := m.keys()[pydata.Text(q.Tgt)]
	switch {
	case q.store == keysStore:
		matched, err := m.minionsOf(q.Tgt, q.TgtType)
		return pydata.ListOf(matched, func(h *inventory.Host) any { return h.Name }), err
	case q.store == upStore:
		return m.addressesOfThoseUp()
	case h == nil && q.store == shownStore:
		return nil, fmt.Errorf("pillar.show_pillar is given %q, which is the name of no host of a Salt play; correct it", pydata.Text(q.Tgt))
	case h == nil:
		return struct{}{}, nil
	case q.store == grainsStore:
		return m.storedGrains(h)
	case q.store == mineStore:
		return m.storedMine(h), nil
	case q.depth >= maxPillarDepth:
		return struct{}{}, nil
	}
	pillar, err := m.pillarAt(h, q.depth)
	if errors.Is(err, facts.ErrNotAsked) && q.store == pillarStore {
		return struct{}{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s has no pillar; bridge pillar %[1]s says why", h.ID)
	}
	return pillar.data, nil
}

// addressesOfThoseUp leaves out a host that has never reported, is stopped, or was unreachable when last tried.
func (m *minionCache) addressesOfThoseUp() (map[string]string, error) {
	state, err := m.state()
	if err != nil {
		return nil, err
	}
	up := map[string]string{}
	for name, h := range m.keys() {
		report := m.gen.Reports.Get(facts.Salt, h.ID)
		lost := slices.ContainsFunc(slices.Collect(maps.Values(state.Hosts[h.ID])), func(r *record.Result) bool {
			return r.Status == runner.Unreachable && r.At.After(report.Time)
		})
		if report.Reported() && !lost && (h.Server == nil || !h.Server.Stopped()) {
			up[name] = h.Address
		}
	}
	return up, nil
}

func (m *minionCache) storedGrains(h *inventory.Host) (map[string]json.RawMessage, error) {
	all, err := m.parsed(h.ID).grains()
	if errors.Is(err, errNeverReported) {
		err = nil
	}
	grains := map[string]json.RawMessage{}
	for name, data := range all {
		if strings.Contains(string(data), mask.Hidden) {
			m.gen.Warn(fmt.Sprintf("runners do not see the grain %s where it holds a secret; if that is no secret, list its key in secrets.public_keys", name))
		} else {
			grains[name] = data
		}
	}
	return grains, err
}

// storedMine leaves out the entries that have allow_tgt, as the runner's mine.get does.
func (m *minionCache) storedMine(h *inventory.Host) map[string]json.RawMessage {
	mine := map[string]json.RawMessage{}
	for name, e := range m.parsed(h.ID).entries {
		if e.AllowTgt == nil {
			mine[name] = e.Value
		}
	}
	return mine
}
