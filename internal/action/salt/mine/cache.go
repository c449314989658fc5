// Package mine answers what hosts and runners would ask a master about other hosts:
// mine.get, targets, and the master's cache of grains and pillar.
//
// A Cache has the answers, from the reports that hosts last sent. A Sharing connects one
// play to it, has hosts report first where that is needed, and keeps their new reports.
package mine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/action/salt/target"
	"bridge/internal/action/salt/trees"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/inventory"
)

var errNeverReported = errors.New("it has never reported its grains")

// A Cache holds what a master would have cached about each host: its grains,
// its pillar and its entries in the mine. It is safe for concurrent use.
type Cache struct {
	gen     *site.Generation
	pillars *pillar.Pillars
	matcher *target.Matcher
	keys    func() map[string]*inventory.Host // the hosts that a master would have a key of, by name
	state   func() (*record.State, error)

	reports sync.Map // of *parsedReport, by host ID
	made    sync.Map // of func() (cachedPillar, error), by depth and host ID

	// These are for gathering, which one play does at a time.
	pillarChanged time.Time           // when the sources of this generation's pillar last changed
	usesMine      *bool               // whether the site's files read the mine; nil until that is needed
	defined       map[string][]string // by host ID, the mine_functions of a pillar that is newer than the host's report
}

// NewCache returns the cache of a generation. Call it as the generation is loaded.
func NewCache(g *site.Generation, p *pillar.Pillars) *Cache {
	c := &Cache{gen: g, pillars: p, pillarChanged: lastPillarChange(g, p.Code), defined: map[string][]string{}}
	c.matcher = &target.Matcher{Renderer: p.Code.Renderer, Nodegroups: p.Code.Master.Nodegroups()}
	c.keys = sync.OnceValue(c.findMinions)
	c.state = sync.OnceValues(func() (*record.State, error) { return record.ReadState(g.StateDir) })
	return c
}

// lastPillarChange returns when a file that pillar is made from last changed. The data
// of an ext_pillar can change at any time, so with one of those it returns the present.
func lastPillarChange(g *site.Generation, code *trees.Code) time.Time {
	if code.HasExtPillar() {
		return time.Now()
	}
	dirs := append(code.PillarRoots.Dirs(), g.Secrets.Dir)
	if model := g.Salt.Reclass; model != nil {
		dirs = append(dirs, model.Options().NodesDir, model.Options().ClassesDir)
	}
	return trees.LastChange(dirs)
}

// A parsedReport is a host's report, decoded only once since every host may ask about every other.
type parsedReport struct {
	from    *facts.Report
	grains  func() (map[string]json.RawMessage, error)
	entries map[string]host.Entry
}

func (c *Cache) parsed(id string) *parsedReport {
	report := c.gen.Reports.Get(facts.Salt, id)
	last, ok := c.reports.Load(id)
	if ok && last.(*parsedReport).from == report {
		return last.(*parsedReport)
	}
	parsed := &parsedReport{from: report, entries: map[string]host.Entry{}}
	parsed.grains = sync.OnceValues(func() (map[string]json.RawMessage, error) {
		if report.Time.IsZero() {
			return nil, errNeverReported
		}
		return c.gen.Reports.Facts(facts.Salt, id)
	})
	for _, item := range report.Shared {
		var e host.Entry
		if json.Unmarshal(item.Data, &e) == nil {
			e.Value, _ = json.Marshal(e.Value) // this drops any indentation, so that stamps do not depend on it
			parsed.entries[item.Type] = e
		}
	}
	c.reports.Store(id, parsed)
	return parsed
}

// minion describes a host to a target, by the grains that it last reported.
func (c *Cache) minion(h *inventory.Host) target.Minion {
	return target.Minion{
		ID:     h.Name,
		Grains: func(name string) (map[string]any, error) { return c.grains(h, name) },
		Pillar: func(string) (map[string]any, error) { return c.plainPillar(h) },
	}
}

func (c *Cache) grains(h *inventory.Host, name string) (map[string]any, error) {
	all, err := c.parsed(h.ID).grains()
	if err != nil || name == "*" {
		return facts.Values(all), err
	}
	data, found := all[name]
	if !found {
		return nil, nil
	}
	if strings.Contains(string(data), mask.Hidden) {
		return nil, fmt.Errorf("its grain %s has the value of a secret, so it is not stored; if that is no secret, list its key in secrets.public_keys", name)
	}
	return map[string]any{name: facts.Value(data)}, nil
}

// An untrustedError names a grain that a host could set to get another's data.
type untrustedError struct{ grain string }

func (e *untrustedError) Error() string { return "the grain " + e.grain + " is not trusted" }

// trusted is like minion, with only the grains that may pick a secret.
func (c *Cache) trusted(h *inventory.Host) target.Minion {
	minion := c.minion(h)
	minion.Grains = func(name string) (map[string]any, error) {
		accepted, err := c.pillars.AcceptedGrains(h)
		listed := slices.Contains(c.pillars.Code.TrustedGrains, name)
		switch {
		case name == "id" || name == "bridge" || name == "cloud" && !listed:
			data, err := json.Marshal(c.pillars.OwnGrains(h))
			own, _ := facts.Value(data).(map[string]any)
			return own, err
		case !listed:
			return nil, &untrustedError{name}
		case !c.pillars.AsksGrains():
			return c.grains(h, name)
		}
		return accepted, err
	}
	return minion
}

// plainPillar renders a host's pillar for a target to look at.
func (c *Cache) plainPillar(h *inventory.Host) (map[string]any, error) {
	made, err := c.pillarAt(h, 0)
	return made.plain, err
}

// A cachedPillar is a host's pillar as other hosts' runners and targets see it.
type cachedPillar struct {
	data  *pydata.Map
	plain map[string]any
}

// maxPillarDepth is how far pillars that read other hosts' pillar are followed.
const maxPillarDepth = 2

// pillarAt renders a host's pillar, once for each depth. One pillar can read another
// through a runner, and depth counts the pillars that are waiting for this one. To keep
// that from going on for ever, this pillar's own runners find no host by a pillar target,
// and at maxPillarDepth they get an empty pillar.
func (c *Cache) pillarAt(h *inventory.Host, depth int) (cachedPillar, error) {
	runners := func(q renderer.Question) ([]byte, error) {
		parsed, err := c.matcher.Parse(q.Tgt, q.TgtType, true)
		if err == nil && parsed.ReadsPillar {
			return []byte("{}"), nil
		}
		return dataOf(c.answer(nil, question{q, depth + 1}))
	}
	key := fmt.Sprint(depth, " ", h.ID)
	render, _ := c.made.LoadOrStore(key, sync.OnceValues(func() (cachedPillar, error) {
		made, err := c.pillars.With(runners).For(context.Background(), h, pillar.Env{})
		if err != nil {
			return cachedPillar{}, err
		}
		return cachedPillar{made.Data, made.Data.Plain()}, nil
	}))
	made, err := render.(func() (cachedPillar, error))()
	if errors.Is(err, facts.ErrNotAsked) {
		c.made.Delete(key) // a gathering step may still fetch its grains
	}
	return made, err
}

// matchAll returns a target's result for each host, as describe shows it.
func matchAll(t *target.Target, hosts []*inventory.Host, describe func(*inventory.Host) target.Minion) []target.Result {
	minions := make([]target.Minion, len(hosts))
	for i, h := range hosts {
		minions[i] = describe(h)
	}
	return t.MatchAll(minions)
}
