package mine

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
	"bridge/internal/action/salt/renderer"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
	"bridge/runner"
)

// cachedData is recorded like the name of a mine function when a runner reads hosts'
// reports. That makes its first reader wait for hosts that have never reported.
const cachedData = "the master's cache"

// readsReports reports whether the answer from a store is incomplete until its hosts have reported.
func (q question) readsReports() bool {
	return q.Store == renderer.GrainsStore || q.Store == renderer.MineStore || q.Store == renderer.KeysStore && q.TgtType != "glob" && q.TgtType != "list"
}

// findMinions returns the hosts that the site's Salt plays match, and those that have reported.
func (c *Cache) findMinions() map[string]*inventory.Host {
	minions := map[string]*inventory.Host{}
	for _, h := range c.gen.Fleet.Hosts() {
		if c.gen.Reports.Get(facts.Salt, h.ID).Reported() {
			minions[h.Name] = h
		}
	}
	for _, play := range c.gen.ConfiguredPlays() {
		if play.Kind == "salt" || play.Kind == "orchestrate" {
			for _, h := range play.Matched {
				minions[h.Name] = h
			}
		}
	}
	return minions
}

// MinionsOf returns the hosts that a master would send a job for a target to, in the order of their names.
func (c *Cache) MinionsOf(tgt any, kind string) ([]*inventory.Host, error) {
	parsed, err := c.matcher.Parse(tgt, kind, false)
	if err != nil {
		return nil, fmt.Errorf("the target %q: %w", pydata.Text(tgt), err)
	}
	all := slices.SortedFunc(maps.Values(c.keys()), func(a, b *inventory.Host) int { return strings.Compare(a.Name, b.Name) })
	matched, unknown := c.Match(parsed, all)
	for _, h := range all {
		if unknown[h] != nil && c.gen.Reports.Get(facts.Salt, h.ID).Reported() {
			return nil, fmt.Errorf("cannot tell whether %q matches %s; bridge hosts -C says why", pydata.Text(tgt), h.ID)
		}
	}
	return matched, nil
}

func (c *Cache) answerFromStore(q question) (action.Answer, error) {
	value, err := c.readStore(q)
	if err != nil {
		return action.Answer{}, fmt.Errorf("a runner: %w", err)
	}
	data, err := json.Marshal(value)
	sum := sha256.Sum256(data)
	return action.Answer{Stamp: hex.EncodeToString(sum[:]), Data: func() ([]byte, error) { return data, nil }}, err
}

func (c *Cache) readStore(q question) (any, error) {
	h := c.keys()[pydata.Text(q.Tgt)]
	switch {
	case q.Store == renderer.KeysStore:
		matched, err := c.MinionsOf(q.Tgt, q.TgtType)
		return pydata.ListOf(matched, func(h *inventory.Host) any { return h.Name }), err
	case q.Store == renderer.UpStore:
		return c.addressesOfThoseUp()
	case h == nil && q.Store == renderer.ShownStore:
		return nil, fmt.Errorf("pillar.show_pillar is given %q, which is the name of no host of a Salt play; correct it", pydata.Text(q.Tgt))
	case h == nil:
		return struct{}{}, nil
	case q.Store == renderer.GrainsStore:
		return c.storedGrains(h)
	case q.Store == renderer.MineStore:
		return c.storedMine(h), nil
	case q.depth >= maxPillarDepth:
		return struct{}{}, nil
	}
	made, err := c.pillarAt(h, q.depth)
	if errors.Is(err, facts.ErrNotAsked) && q.Store == renderer.PillarStore {
		return struct{}{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s has no pillar; bridge pillar %[1]s says why", h.ID)
	}
	return made.data, nil
}

// addressesOfThoseUp returns the hosts' addresses by their names. It leaves out a host that
// has never reported, is stopped, or was unreachable when it was last tried.
func (c *Cache) addressesOfThoseUp() (map[string]string, error) {
	state, err := c.state()
	if err != nil {
		return nil, err
	}
	up := map[string]string{}
	for name, h := range c.keys() {
		report := c.gen.Reports.Get(facts.Salt, h.ID)
		lost := slices.ContainsFunc(slices.Collect(maps.Values(state.Hosts[h.ID])), func(r *record.Result) bool {
			return r.Status == runner.Unreachable && r.At.After(report.Time)
		})
		if report.Reported() && !lost && (h.Server == nil || !h.Server.Stopped()) {
			up[name] = h.Address
		}
	}
	return up, nil
}

func (c *Cache) storedGrains(h *inventory.Host) (map[string]json.RawMessage, error) {
	all, err := c.parsed(h.ID).grains()
	if errors.Is(err, errNeverReported) {
		err = nil
	}
	grains := map[string]json.RawMessage{}
	for name, data := range all {
		if strings.Contains(string(data), mask.Hidden) {
			c.gen.Warn(fmt.Sprintf("runners do not see the grain %s where it holds a secret; if that is no secret, list its key in secrets.public_keys", name))
		} else {
			grains[name] = data
		}
	}
	return grains, err
}

// storedMine returns a host's entries. Like the runner's mine.get, it leaves out those that have allow_tgt.
func (c *Cache) storedMine(h *inventory.Host) map[string]json.RawMessage {
	mine := map[string]json.RawMessage{}
	for name, e := range c.parsed(h.ID).entries {
		if e.AllowTgt == nil {
			mine[name] = e.Value
		}
	}
	return mine
}
