package salt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/target"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/inventory"
)

var errNeverReported = errors.New("it has never reported its grains")

// A minionCache holds what a master would have cached about each host: its grains,
// its pillar and its entries in the mine. It is safe for concurrent use.
type minionCache struct {
	gen     *site.Generation
	pillars *Pillars
	matcher *target.Matcher
	keys    func() map[string]*inventory.Host // the hosts that a master would have a key of, by name
	state   func() (*record.State, error)

	reports sync.Map // of *parsedReport, by host ID
	made    sync.Map // of func() (cachedPillar, error), by depth and host ID

	// These are for gathering, which one play does at a time.
	usesMine      func() bool
	pillarChanged func() time.Time
	defined       map[string][]string // by host ID, the mine_functions of a pillar that is newer than the host's report
}

func newMinionCache(g *site.Generation, p *Pillars) *minionCache {
	m := &minionCache{gen: g, pillars: p, defined: map[string][]string{}}
	m.matcher = &target.Matcher{Renderer: p.Renderer, Nodegroups: p.Code.Master.Nodegroups()}
	m.keys = sync.OnceValue(m.findMinions)
	m.state = sync.OnceValues(func() (*record.State, error) { return record.ReadState(g.StateDir) })
	m.usesMine, m.pillarChanged = sync.OnceValue(m.scanForMine), sync.OnceValue(m.lastPillarChange)
	return m
}

// A parsedReport is a host's report, decoded only once since every host may ask about every other.
type parsedReport struct {
	from    *facts.Report
	grains  func() (map[string]json.RawMessage, error)
	entries map[string]entry
}

// An entry is the result of one mine function on one host.
type entry struct {
	Value        json.RawMessage `json:"value"` // in the tagged form of package pydata
	AllowTgt     any             `json:"allow_tgt,omitempty"`
	AllowTgtType string          `json:"allow_tgt_type,omitempty"`
}

func (m *minionCache) parsed(id string) *parsedReport {
	report := m.gen.Reports.Get(facts.Salt, id)
	last, ok := m.reports.Load(id)
	if ok && last.(*parsedReport).from == report {
		return last.(*parsedReport)
	}
	parsed := &parsedReport{from: report, entries: map[string]entry{}}
	parsed.grains = sync.OnceValues(func() (map[string]json.RawMessage, error) {
		if report.Time.IsZero() {
			return nil, errNeverReported
		}
		return m.gen.Reports.Facts(facts.Salt, id)
	})
	for _, item := range report.Shared {
		var e entry
		if json.Unmarshal(item.Data, &e) == nil {
			e.Value, _ = json.Marshal(e.Value) // the same bytes, however the store laid them out
			parsed.entries[item.Type] = e
		}
	}
	m.reports.Store(id, parsed)
	return parsed
}

// minion describes a host to a target, by the grains that it last reported.
func (m *minionCache) minion(h *inventory.Host) target.Minion {
	return target.Minion{
		ID:     h.Name,
		Grains: func(name string) (map[string]any, error) { return m.grains(h, name) },
		Pillar: func(string) (map[string]any, error) { return m.pillar(h) },
	}
}

func (m *minionCache) grains(h *inventory.Host, name string) (map[string]any, error) {
	all, err := m.parsed(h.ID).grains()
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
func (m *minionCache) trusted(h *inventory.Host) target.Minion {
	minion := m.minion(h)
	minion.Grains = func(name string) (map[string]any, error) {
		pinned, err := m.pillars.pinnedGrains(h)
		listed := slices.Contains(m.pillars.Code.TrustedGrains, name)
		switch {
		case name == "id" || name == "bridge" || name == "cloud" && !listed:
			data, err := json.Marshal(m.pillars.rendererGrains(h, nil))
			own, _ := facts.Value(data).(map[string]any)
			return own, err
		case !listed:
			return nil, &untrustedError{name}
		case !m.pillars.AsksGrains():
			return m.grains(h, name)
		}
		return pinned, err
	}
	return minion
}

// pillar renders a host's pillar for a target to look at.
func (m *minionCache) pillar(h *inventory.Host) (map[string]any, error) {
	made, err := m.pillarAt(h, 0)
	return made.plain, err
}

// A cachedPillar is a host's pillar as other hosts' runners and targets see it.
type cachedPillar struct {
	data  *pydata.Map
	plain map[string]any
}

// maxPillarDepth is how far pillars that read other hosts' pillar are followed.
const maxPillarDepth = 2

// pillarAt renders a pillar that is read through depth others. So that this ends, its
// runners find no host by a pillar target, and at maxPillarDepth they find no pillar.
func (m *minionCache) pillarAt(h *inventory.Host, depth int) (cachedPillar, error) {
	key := fmt.Sprint(depth, " ", h.ID)
	made, _ := m.made.LoadOrStore(key, sync.OnceValues(func() (cachedPillar, error) {
		ctx := withRunner(context.Background(), func(q question) ([]byte, error) {
			q.depth = depth + 1
			parsed, err := m.parse(q.Tgt, q.TgtType, true)
			if err == nil && parsed.ReadsPillar {
				return []byte("{}"), nil
			}
			return m.runnerAnswer(q)
		})
		pillar, err := m.pillars.For(ctx, h, Env{})
		if err != nil {
			return cachedPillar{}, err
		}
		return cachedPillar{pillar.Data, pillar.Data.Plain()}, nil
	}))
	pillar, err := made.(func() (cachedPillar, error))()
	if errors.Is(err, facts.ErrNotAsked) {
		m.made.Delete(key) // a gathering step may still fetch its grains
	}
	return pillar, err
}

// parse reads a target with the master's nodegroups.
func (m *minionCache) parse(tgt any, kind string, forMine bool) (*target.Target, error) {
	return m.matcher.Parse(tgt, kind, forMine)
}

// matchAll returns a target's result for each host, as describe shows it.
func matchAll(t *target.Target, hosts []*inventory.Host, describe func(*inventory.Host) target.Minion) []target.Result {
	minions := make([]target.Minion, len(hosts))
	for i, h := range hosts {
		minions[i] = describe(h)
	}
	return t.MatchAll(minions)
}
