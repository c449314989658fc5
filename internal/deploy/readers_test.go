package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/action/puppet"
	"bridge/internal/action/salt"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
	"bridge/runner"
)

func TestAPlanNamesTheReadersThatItCannotFollow(t *testing.T) {
	const mine, exports = "the change may also reach lb through the mine ", "the change may also reach lb through exported resources "
	for name, c := range map[string]struct {
		engine facts.Engine
		asked  string
		req    Request
		want   string
	}{
		"a reached host has the entry":     {facts.Salt, "address", Request{Limit: "web1"}, mine + "(address)"},
		"its host would change":            {facts.Salt, "address", Request{}, mine + "(address)"},
		"its host would stay as it is":     {facts.Salt, "steady", Request{}, ""},
		"no reached host has the entry":    {facts.Salt, "address", Request{Limit: "web2"}, ""},
		"any host's state may send it":     {facts.Salt, "token", Request{Limit: "web2"}, mine + "(token)"},
		"a list knows no new functions":    {facts.Salt, "address", Request{Limit: "web2", ListOnly: true}, mine + "(address)"},
		"the list has the reader":          {facts.Salt, "address", Request{ListOnly: true}, ""},
		"a dry run follows exports":        {facts.Puppet, "file", Request{Limit: "web1"}, ""},
		"a list compiles no host's export": {facts.Puppet, "file", Request{Limit: "web1", ListOnly: true}, exports + "(file)"},
		"nor any catalog":                  {facts.Puppet, facts.CatalogData, Request{Limit: "web1", ListOnly: true}, "the change may also reach lb through puppetdb_query;"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBastion(t, "[site.yaml]", "site.yaml", "- {hosts: all, puppet: {}}", "hosts", "lb\nweb1\nweb2\nweb3")
			reports := &facts.Store{StateDir: filepath.Join(b.dir, "state"), Mask: &mask.Masker{}}
			for _, id := range []string{"lb", "gone"} {
				b.must(reports.Put(c.engine, &inventory.Host{ID: id}, nil, func(r *facts.Report) { r.Asked = []string{c.asked} }))
			}
			b.must(reports.Put(c.engine, &inventory.Host{ID: "web1"}, nil, func(r *facts.Report) { r.Tried = []string{"address"} }))
			b.must(reports.Put(c.engine, &inventory.Host{ID: "web3"}, nil, func(r *facts.Report) { r.Tried = []string{"steady"} }))
			b.engine = applying(func(_ *action.BoundPlay, s action.Session) (runner.Result, error) {
				if s.Host().ID == "web1" {
					return runner.Result{Status: runner.WouldChange}, nil
				}
				return unchanged, nil
			})
			b.others = action.Engines{"real puppet": puppet.Engine{}, "salt": salt.Engine{}}
			c.req.Kind, c.req.Noop, c.req.Changed = Plan, true, true
			rec, err := b.try(c.req)
			b.must(err)
			got := strings.Join(rec.Warnings, "\n")
			b.contains(got, c.want)
			b.equal(got == "", c.want == "")
		})
	}
}
