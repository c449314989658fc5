package puppet

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/puppet/puppetdb/jsonb"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// These tell compiler/puppetdb.rb to give the host's facts and to ask again, and that they have arrived.
var needsFacts, hasFacts = fixedAnswer(`{"needs_facts":true}`), fixedAnswer(`{"needs_facts":false}`)

func fixedAnswer(text string) action.Answer {
	return action.Answer{Data: func() ([]byte, error) { return []byte(text), nil }}
}

// answerQuery returns what a host's puppetdb_query finds.
func (x *exchange) answerQuery(h *inventory.Host, q query) (action.Answer, error) {
	x.queriers.Store(h.ID, true)
	switch held := x.catalogs.of(h.ID); {
	case !x.compileOnly:
		return x.play.Ask(h, func() (action.Answer, error) { return x.runQuery(h, q.Text, true) })
	case q.Facts != nil:
		x.catalogs.putEarly(h.ID, q.Facts)
		return hasFacts, nil
	case len(held.parts) == 0 && held.early == nil:
		return needsFacts, nil
	}
	return x.runQuery(h, q.Text, false)
}

// runQuery answers as far as the grants allow. If waits is set, it does so only when no host is missing.
func (x *exchange) runQuery(h *inventory.Host, text string, waits bool) (_ action.Answer, err error) {
	defer func() {
		if err != nil && runner.StatusOf(err) != runner.Blocked {
			err = fmt.Errorf("puppetdb_query: %w", err)
		}
	}()
	parse := facts.Derived[struct {
		sync.Once
		q   *parsedQuery
		err error
	}](x.gen.Reports, nil, text)
	if parse.Do(func() { parse.q, parse.err = parsePuppetDB(text) }); parse.err != nil {
		return action.Answer{}, fmt.Errorf("%w, in %.200q", parse.err, text)
	}
	q, denied := parse.q, x.deniedTo(h, parse.q)
	if x.compileOnly { // gathering must not fail, since others need its catalog; its own apply is refused later
		return x.find(q, denied, x.hurried)
	}
	if err := x.refuseUncompiled(q); err != nil {
		return action.Answer{}, err
	}
	if err := x.awaitCatalogs(h, q, waits); err != nil {
		return action.Answer{}, err
	}
	found, err := x.find(q, denied, false)
	if err != nil || len(denied) == 0 {
		return found, err
	}
	return found, x.refuseDenied(h, q, denied)
}

// deniedTo returns the types whose exports a query could find, and a host may not collect.
func (g *grants) deniedTo(h *inventory.Host, q *parsedQuery) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.byType)), func(name string) bool { return g.byType[name].to[h.ID] || !q.ReadsResources() })
}

// refuseDenied fails a host whose answer would lack exports, as its collector of them would fail.
func (db *database) refuseDenied(h *inventory.Host, q *parsedQuery, denied []string) error {
	whole, err := db.find(q, nil, false)
	for i, name := range denied {
		without, problem := db.find(q, denied[:i+1], false)
		if err = errors.Join(err, problem); err == nil && without.Stamp != whole.Stamp {
			written := db.gen.Puppet.Exports[name]
			return fmt.Errorf("it finds exported %s resources, which puppet.exports grants only to %s; add exported = false to the query, or write %[1]s: {from: '%[3]s', to: '%[2]s,%[4]s'} there",
				typeName(name), written.To, written.From, h.ID)
		}
	}
	return err
}

// awaitCatalogs warns of the hosts that an answer lacks. If waits is set, it returns an error where a
// collector would wait, and for any live host that has reported without a catalog, which PuppetDB would have had.
func (x *exchange) awaitCatalogs(asker *inventory.Host, q *parsedQuery, waits bool) error {
	lacking := func(h *inventory.Host, report *facts.Report) bool {
		hasFacts := report.Reported() || x.catalogs.of(h.ID).early != nil || len(x.catalogs.of(h.ID).parts) > 0
		return !hasFacts || q.ReadsResources() && x.lacksCatalog(h.ID, x.expectedParts[h.ID])
	}
	key := fmt.Sprint(facts.CatalogData, q.ReadsResources())
	missing := facts.Derived[action.Stragglers](x.gen.Reports, x, key).Now(x.gen.Reports, facts.Puppet, x.peerHosts, lacking)
	var uncompiled, others []string
	var silent []*inventory.Host
	for _, h := range missing {
		switch report := x.gen.Reports.Get(facts.Puppet, h.ID); {
		case h.ID == asker.ID, report.Accepted:
			continue
		case !report.Reported():
			silent = append(silent, h)
		case waits && (x.play.Live == nil || x.play.Live(h)):
			uncompiled = append(uncompiled, h.ID)
		}
		others = append(others, h.ID)
	}
	if len(uncompiled) > 0 {
		return runner.Blocked.Errorf("it queries resources, and no catalog is stored for these hosts: %s; mend them, or run bridge facts --accept %s to go on without them",
			plain.Some(uncompiled), strings.Join(uncompiled[:min(len(uncompiled), 5)], ","))
	}
	if waits {
		if err := x.play.Awaited(facts.Puppet, asker, facts.CatalogData, silent); err != nil {
			return err
		}
	}
	if len(others) > 0 {
		facts.Derived[sync.Once](x.gen.Reports, x, key).Do(func() { warnOfAbsentCatalogs(x.gen, others) })
	}
	return nil
}

func warnOfAbsentCatalogs(g *site.Generation, ids []string) {
	g.Warn(fmt.Sprintf("no catalog is stored for %s, so answers to queries may lack them; bridge facts --refresh stores those of the hosts that it can reach", plain.Some(ids)))
}

// Query returns what puppetdb_query would give a host that may collect every type, as a list of
// rows with the secrets masked. It warns of the live hosts of Puppet's plays that have no catalog.
func Query(g *site.Generation, text string) ([]json.RawMessage, error) {
	if g.Puppet == nil {
		return nil, errors.New("a query reads what Puppet has stored, and Puppet is not configured; set puppet.code in bridge.yaml")
	}
	q, err := parsePuppetDB(text)
	if err != nil {
		return nil, err
	}
	db, err := databaseOf(g)
	if err != nil {
		return nil, err
	}
	ids, err := db.ids()
	if err = errors.Join(err, db.refuseUncompiled(q)); err != nil {
		return nil, err
	}
	answer, secrets, err := db.run(q.Query, q.certname, ids, nil)
	if err != nil {
		return nil, err
	}
	db.warnOfLiveHostsWithoutCatalogs(ids)
	g.Mask.Add(secrets...)
	rows := []json.RawMessage{}
	for _, row := range jsonb.Value(answer).All() {
		rows = append(rows, g.Reports.Masked(json.RawMessage(row)))
	}
	return rows, nil
}

func (db *database) warnOfLiveHostsWithoutCatalogs(ids []string) {
	var absent []string
	expected := expectedParts(db.gen)
	for _, id := range ids {
		if db.plays[id] == nil || !db.lacksCatalog(id, expected[id]) || db.compileOwn[id] && db.gen.Reports.Get(facts.Puppet, id).Reported() {
			continue
		}
		h := db.gen.Fleet.Host(id)
		if reason, _ := db.gen.Fleet.Disabled(h); reason == "" && (h.Server == nil || !h.Server.Stopped()) {
			absent = append(absent, id)
		}
	}
	if len(absent) > 0 {
		warnOfAbsentCatalogs(db.gen, absent)
	}
}
