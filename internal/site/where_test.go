package site

import (
	"testing"

	"bridge/internal/record/facts"
)

func (f fixture) report(g *Generation, id, values string) {
	f.Helper()
	f.must(g.Reports.Put(facts.Puppet, g.Fleet.Host(id), []byte(values), func(*facts.Report) {}))
}

func TestWhere(t *testing.T) {
	f := newFixture(t, "")
	g := f.open(Options{})
	f.report(g, "web1.example.org", `{"os": {"family": "Debian"}, "cores": 2}`)
	f.report(g, "web2", `{"os": {"family": "RedHat"}}`)
	const silent = "the hosts that have never reported: db1"
	for where, c := range map[string]struct {
		hosts    string
		warnings []string
	}{
		"'db' in group_names":          {"db1", nil},
		"tier | default(0) == 2":       {"web2", nil},
		"facts.os.family == 'RedHat'":  {"web2", []string{silent}},
		"facts | length == 2":          {"web1.example.org", []string{silent}},
		"facts.cores > 1 or tier == 2": {"web1.example.org", []string{"leaves out web2, where", silent}},
	} {
		g := f.open(Options{Where: where})
		hosts, err := g.Matching("all")
		f.must(err)
		f.equal(where+": "+ids(hosts), where+": "+c.hosts)
		f.warned(g.Warnings(), c.warnings...)
	}
	_, err := f.open(Options{Where: "tier == 3"}).Matching("web")
	f.fails(err, "--where holds for no host")
}

func TestWhereJudgesAHostOnceInACommand(t *testing.T) {
	f := newFixture(t, "")
	g := f.open(Options{Where: "facts.version == 1"})
	for _, values := range []string{`{"version": 1}`, `{"version": 2}`} {
		f.report(g, "web2", values)
		next, err := g.Next(t.Context())
		f.must(err)
		hosts, err := next.Matching("web2")
		f.must(err)
		f.equal(ids(hosts), "web2")
	}
}
