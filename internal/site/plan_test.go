package site

import (
	"testing"

	"bridge/playbooks"
)

// plan returns the hosts of each play of a playbook.
func (f fixture) plan(g *Generation, name string) (hosts []string) {
	f.Helper()
	books, err := Choose(g.Config, []string{name})
	f.must(err)
	plays, err := g.Plan(books[0])
	f.must(err)
	for _, play := range plays {
		hosts = append(hosts, ids(play.Matched))
	}
	return hosts
}

const rest = "- {hosts: all, remaining: true, puppet: {}}\n"

func TestRemainingLeavesOutWhatEarlierPlaysApply(t *testing.T) {
	f := newFixture(t, "playbooks: [first.yaml, rest.yaml, last.yaml]", "first.yaml", "- {hosts: web2, puppet: {}}\n- {hosts: db, run: 'true'}",
		"rest.yaml", rest+rest, "last.yaml", "- {hosts: db, puppet: {}}", "unlisted.yaml", rest)
	g := f.open(Options{})
	f.equal(f.plan(g, "rest.yaml"), []string{"web1.example.org db1", ""})
	f.equal(f.plan(g, "unlisted.yaml"), []string{""})

	f.write("first.yaml", "- {hosts: web2, pupet: {}}")
	f.equal(f.plan(g, "first.yaml"), []string{"web2", "db1"}) // a generation reads each playbook once
	books, err := ConfiguredPlaybooks(g.Config)
	f.must(err)
	next, err := g.Next(t.Context())
	f.must(err)
	_, err = next.Plan(books[1])
	f.fails(err, "first.yaml:1")
}

func TestAnIncludedDisabledHostKeepsItsOwnPlay(t *testing.T) {
	f := newFixture(t, "playbooks: [site.yaml]", "hosts", "db1\n[web]\nweb1\nweb2\n[disabled]\nweb2", "site.yaml", "- {hosts: 'web:!disabled', puppet: {}}\n"+rest)
	f.equal(f.plan(f.open(Options{}), "site.yaml"), []string{"web1", "db1 web2"})
	f.equal(f.plan(f.open(Options{IncludeDisabled: true}), "site.yaml"), []string{"web1 web2", "db1"})
}

func TestOnlyATypedPatternTakesShortNames(t *testing.T) {
	f := newFixture(t, "", "site.yaml", "- {hosts: web1, puppet: {}}")
	g := f.open(Options{})
	f.equal(f.plan(g, "site.yaml"), []string{""})
	plays, err := g.Plan(AdHoc("exec", "run", playbooks.Play{Hosts: "web1", Action: &playbooks.Run{Command: "true"}}))
	f.must(err)
	f.equal(ids(plays[0].Matched), "web1.example.org")
}

func TestASiteWithoutPlaybooksAppliesItsOneEngine(t *testing.T) {
	f := newFixture(t, "")
	f.equal(f.plan(f.open(Options{}), "default"), []string{"web1.example.org web2 db1"})
	for keys, want := range map[string]string{"salt: {}": "exactly one of puppet and salt", "playbooks: []": "playbooks is empty"} {
		_, err := ConfiguredPlaybooks(newFixture(t, keys).open(Options{}).Config)
		f.fails(err, want)
	}
}

func TestChooseKeepsTheOptionsOfAConfiguredPlaybook(t *testing.T) {
	f := newFixture(t, "playbooks: [{file: plays/site.yaml, forks: 3}]", "plays/site.yaml", rest)
	cfg := f.open(Options{}).Config
	for _, name := range []string{"site.yaml", "plays/site.yaml", f.dir + "/plays/../plays/site.yaml"} {
		books, err := Choose(cfg, []string{name})
		f.must(err)
		f.equal([]any{books[0].Forks, books[0].StateKey}, []any{3, "plays/site.yaml"})
	}
	_, err := Choose(cfg, []string{"sit.yaml"})
	f.fails(err, `did you mean "site.yaml"?`)
}

func TestMembers(t *testing.T) {
	f := newFixture(t, "playbooks: [a.yaml, b.yaml]", "emergency", "[disabled]\nweb2",
		"a.yaml", "- {hosts: web, puppet: {}}\n- {hosts: web2, puppet: {}}", "b.yaml", "- {hosts: localhost, run: 'true'}\n- {hosts: web2, puppet: {}}\n- {hosts: bd, puppet: {}}")
	fleet, err := f.open(Options{}).Members()
	f.must(err)
	books := map[string][]string{}
	for id, m := range fleet.Members {
		books[id] = m.Playbooks
		f.equal(m.Disabled != nil, id == "web2")
	}
	f.equal(books, map[string][]string{"web1.example.org": {"a.yaml"}, "web2": {"a.yaml", "b.yaml"}, "db1": nil, "localhost": {"b.yaml"}})
	f.equal(fleet.Partial, false)
	f.warned(fleet.Warnings, "b.yaml:3 matches no host, and no play reaches 1 host")

	f.write("b.yaml", "- {hosts: db, pupet: {}}")
	fleet, err = f.open(Options{}).Members()
	f.fails(err, "b.yaml:1")
	f.equal([]any{fleet.Partial, len(fleet.Members)}, []any{true, 0})
}
