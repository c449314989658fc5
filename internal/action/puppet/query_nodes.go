package puppet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/action"
	"bridge/internal/action/puppet/puppetdb"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
)

// A database is the fleet of one generation, as queries see it.
type database struct {
	*grants
	catalogs catalogs

	plays        map[string]*Action // by host ID, a configured play that applies to it
	compileOwn   map[string]bool    // the IDs of the hosts that have a play that compiles on the host
	anyOnBastion bool
	stored       func() ([]string, error) // the IDs of the hosts that had reports when it was first called
	masked       sync.Map                 // the IDs of the hosts of which only masked facts could be read
}

func databaseOf(g *site.Generation) (*database, error) {
	return site.Part(g, "puppet's database", func() (*database, error) {
		all, err := readGrants(g)
		db := &database{grants: all, catalogs: catalogsOf(g.Reports), plays: map[string]*Action{}, compileOwn: map[string]bool{}}
		db.stored = sync.OnceValues(func() ([]string, error) { return g.Reports.Stored(facts.Puppet) })
		for _, play := range g.ConfiguredPlays() {
			options, ok := play.Action.(*playbooks.Puppet)
			if !ok {
				continue
			}
			a, onBastion := describePlay(Engine{}, &action.BoundPlay{MatchedPlay: play, Generation: g}), placeOf(g, options).onBastion
			db.anyOnBastion = db.anyOnBastion || onBastion
			for _, h := range play.Matched {
				if db.plays[h.ID] = a; !onBastion {
					db.compileOwn[h.ID] = true
				}
			}
		}
		return db, err
	})
}

// keep stores what a compile has shown, for queries. The parts that are not kept are dropped.
func (db *database) keep(n *node, part string, c compiled, kept []string) error {
	p := storedPart{kind: wholeCatalog, certname: n.certname}
	if c.reply == nil && !db.anyOnBastion { // no compile can ask, and bridge query shows only masked facts
		return db.catalogs.put(n.host.ID, part, p, nil, kept)
	}
	var sent struct{ Trusted, Resources json.RawMessage }
	var values map[string]json.RawMessage
	if c.reply == nil {
		p.kind, sent.Trusted = onlyFacts, trustedData(n.options)
	} else if err := json.Unmarshal(c.reply.Stored, &sent); err != nil {
		return err
	}
	if err := json.Unmarshal(c.facts, &values); err != nil {
		return err
	}
	for name, value := range n.facts {
		values[name], _ = json.Marshal(value) // prepare has checked that they encode
	}
	text, _ := json.Marshal(values)
	catalog := &puppetdb.Catalog{Environment: n.environment, Time: time.Now(), Facts: text, Trusted: sent.Trusted, Resources: sent.Resources}
	return db.catalogs.put(n.host.ID, part, p, catalog, kept)
}

// trustedData returns $trusted for a host that the bastion has not compiled.
func trustedData(o options) json.RawMessage {
	hostname, domain, hasDomain := strings.Cut(o.certname, ".")
	trusted := map[string]any{"authenticated": "remote", "certname": o.certname, "hostname": hostname, "domain": nil, "extensions": o.extensions, "external": struct{}{}}
	if hasDomain {
		trusted["domain"] = domain
	}
	text, _ := json.Marshal(trusted)
	return text
}

// lacksPart reports whether queries lack what the plays of a manifest show of a host.
func (db *database) lacksPart(id, part string) bool {
	stored, has := db.catalogs.of(id).parts[partSum(part)]
	return !has || stored.kind == onlyFacts && !db.compileOwn[id]
}

// lacksCatalog reports whether they lack any of the expected parts, or have nothing.
func (db *database) lacksCatalog(id string, expected []string) bool {
	return len(db.catalogs.of(id).parts) == 0 || slices.ContainsFunc(expected, func(part string) bool { return db.lacksPart(id, part) })
}

// ids returns those of all hosts that a query may see, sorted.
func (db *database) ids() ([]string, error) {
	stored, err := db.stored()
	changed, _ := db.gen.Reports.ChangedSince(facts.Puppet, 0)
	ids := slices.AppendSeq(slices.Concat(stored, changed), maps.Keys(db.plays))
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// node returns a host as a query sees it, without the exports of some types, or nil if it is not in
// answers. It reads the host's report only if it has no catalog, or is not in the inventory.
func (db *database) node(id string, denied []string) (*puppetdb.Node, error) {
	h, report := db.gen.Fleet.Host(id), func() *facts.Report { return db.gen.Reports.Get(facts.Puppet, id) }
	if h == nil && db.gen.HasLeft(id, report()) {
		return nil, nil
	}
	held, n := db.catalogs.of(id), &puppetdb.Node{}
	for _, sum := range slices.Sorted(maps.Keys(held.parts)) {
		p := held.parts[sum]
		if n.Certname = p.certname; p.fresh != nil {
			n.Fresh = append(n.Fresh, p.fresh)
		} else {
			n.Files = append(n.Files, p.file)
		}
	}
	if len(db.byType)+len(db.ignored) > 0 {
		n.HidesExport = func(name string) bool {
			name = strings.ToLower(name)
			isWithheld := func(item facts.Item) bool { return item.Type == name && item.Withheld }
			granted := db.takesFrom(name, id) || h == nil && report().Problem == nil && !slices.ContainsFunc(report().Shared, isWithheld)
			return !granted || db.ignores(name) || slices.Contains(denied, name)
		}
	}
	switch {
	case held.err != nil:
		return nil, held.err
	case len(held.parts) > 0:
	case held.early != nil:
		n.Certname, n.Environment = held.early.Certname, held.early.Environment
		n.Facts = func() (map[string]json.RawMessage, error) { return held.early.Values, nil }
	case report().Time.IsZero() && report().Problem == nil:
		return nil, nil
	default:
		db.standIn(n, id, h, report())
	}
	return n, nil
}

// standIn describes a host that has no catalog by its report and by the inventory, in which h may not be.
func (db *database) standIn(n *puppetdb.Node, id string, h *inventory.Host, report *facts.Report) {
	o := options{certname: strings.ToLower(id), extensions: map[string]any{}}
	if a := db.plays[id]; a != nil {
		o, _ = a.optionsOf(db.gen.Trusted(h)) // its turn reports an error
	}
	if report.Environment != nil {
		o.environment = cmp.Or(o.environment, *report.Environment)
	}
	n.Certname, n.Environment, n.Time = o.certname, cmp.Or(o.environment, defaultEnvironment), report.Time
	n.Facts = func() (map[string]json.RawMessage, error) {
		stored, err := db.gen.Reports.Facts(facts.Puppet, id)
		values := map[string]json.RawMessage{}
		for name, value := range stored {
			if values[name] = value; bytes.Contains(value, []byte(mask.Hidden)) {
				db.masked.Store(id, true)
			}
		}
		values["trusted"] = trustedData(o)
		return values, err
	}
}
