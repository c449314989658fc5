package puppet

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/action/puppet/compiler"
	"bridge/internal/record/facts"
)

func newQueryBench(t *testing.T, settings, plays string) *bench {
	return newBench(t, "{code: envs/production, "+settings+"}", map[string]string{"hosts": "lb\nweb1\nweb2", "site.yaml": plays})
}

const onAll = "- {hosts: all, puppet: {}}"

// compiles stores a host's facts, and a resource for each "Type title", or "@@Type title" if it is exported.
func (x *exchange) compiles(t *testing.T, host, facts string, resources ...string) {
	t.Helper()
	var wire []any
	for _, resource := range resources {
		kind, title, _ := strings.Cut(strings.TrimPrefix(resource, "@@"), " ")
		wire = append(wire, map[string]any{"type": kind, "title": title, "exported": resource[0] == '@'})
	}
	stored, _ := json.Marshal(map[string]any{"resources": wire})
	n := &node{host: x.gen.Fleet.Host(host), options: options{certname: host, environment: "production"}}
	must(t, x.store(n, compiled{facts: []byte(facts), reply: &compiler.Reply{Stored: stored}}))
}

func asQuestion(query string) string { return fmt.Sprintf(`{"query": %q}`, query) }

// queries returns the rows that a host gets without their quotes, or the error.
func (x *exchange) queries(host, query string) string {
	data, err := x.answerer(x.gen.Fleet.Host(host), new([]string))(asQuestion(query))
	if err != nil {
		return err.Error()
	}
	var answer struct{ Rows json.RawMessage }
	_ = json.Unmarshal(data, &answer)
	return strings.ReplaceAll(string(answer.Rows), `"`, "")
}

func TestAKeptAnswerIsTheOneThatWouldBeWorkedOutAfresh(t *testing.T) {
	queries := []string{
		`nodes[certname] { resources { title = "1" } }`, `inventory[certname, facts.a] { facts.b = 1 }`, `inventory[facts.b] { certname = "web1" and facts.a = 1 }`,
		`resources[title] { order by type, certname limit 2 offset 1 }`, `resources[count()] { group by title }`,
		`facts[certname] { name = "a" and value in facts[value] { name = "b" and certname = "lb" } }`,
		`nodes[certname] { certname in resources[certname] { title = '1' order by certname limit 1 } }`,
		`resources[certname] { title in resources[title] { certname = "web2" } }`,
	}
	b := newQueryBench(t, "compile: bastion", onAll)
	b.play.Generation.Reports.DryRun = true
	x, random, hosts := b.exchange(), rand.New(rand.NewPCG(1, 2)), []string{"lb", "web1", "web2"}
	for i := range 200 {
		x.compiles(t, hosts[i%3], fmt.Sprintf(`{"a": %d, "b": %d}`, random.IntN(2), random.IntN(2)), fmt.Sprint([]string{"A ", "B "}[random.IntN(2)], random.IntN(2)))
		for _, text := range queries {
			q, err := parsePuppetDB(text)
			must(t, err)
			want, _, err := x.run(q.Query, "", hosts, nil)
			must(t, err)
			if got := x.queries("lb", text); i > 1 && got != strings.ReplaceAll(string(want), `"`, "") {
				t.Fatalf("after %d compiles, %s gives %s, want %s", i, text, got, want)
			}
		}
	}
}

func TestAQueryIsNotRunAgainForFactsThatItDoesNotRead(t *testing.T) {
	const query = `inventory[facts.a] { resources { type = "Class" } order by certname }`
	x := newQueryBench(t, "compile: bastion", onAll).exchange()
	for i, host := range []string{"web1", "web2", "lb", "lb"} {
		x.compiles(t, host, fmt.Sprintf(`{"a": 1, "clock": %d}`, i), "Class web")
		x.queries("lb", query)
	}
	file, err := CatalogFile(x.gen.Reports, "web1", "web1", "")
	must(t, err)
	must(t, os.WriteFile(file, nil, 0o600)) // so that reading it again shows
	x.compiles(t, "web2", `{"a": 1, "clock": 9}`, "Class web", "File other")
	wantText(t, x.queries("lb", query), "[{facts.a:1},{facts.a:1},{facts.a:1}]")
	x.compiles(t, "web2", `{"a": 2}`, "Class web")
	wantText(t, x.queries("lb", query), "is damaged")
}

func TestTimestampsAndGaugesLeaveAStampAlone(t *testing.T) {
	const reported = `{"uptime_seconds": %d, "memory": {"system": {"used": %[1]d, "total": %d}}}`
	for _, query := range []string{"inventory {}", "facts {}", "fact_contents {}", "inventory[timestamp, facts.memory.system] {}"} {
		b := newQueryBench(t, "compile: bastion", "- {hosts: lb, puppet: {}}")
		stamp := func(used, total int) string {
			b.reopen()
			x := b.exchange()
			x.compiles(t, "lb", fmt.Sprintf(reported, used, total))
			stamp, err := x.stamper(x.gen.Fleet.Host("lb"))(asQuestion(query))
			must(t, err)
			return stamp
		}
		if first := stamp(1, 8); first != stamp(2, 8) || first == stamp(2, 16) {
			t.Errorf("the stamp of %s follows a gauge, or misses a change", query)
		}
	}
}

func TestGrantsHoldInAnswers(t *testing.T) {
	x := newQueryBench(t, "exports: {Key: {from: web1, to: lb}, Probe: ignore}", onAll).exchange()
	x.compiles(t, "lb", "{}")
	x.compiles(t, "web1", "{}", "@@Key granted", "@@Probe ignored", "@@Host open", "Key plain")
	x.compiles(t, "web2", "{}", "@@Key planted")
	wantText(t, x.queries("lb", "resources[title] {}"), "[{title:open},{title:granted},{title:plain}]")
	wantText(t, x.queries("web2", "resources[title] {}"), "finds exported Key resources, which puppet.exports grants only to lb", "to: 'lb,web2'")
	wantText(t, x.queries("web2", "resources[title] { exported = false }"), "[{title:plain}]")
}

func TestAnAnswerLacksNoLiveHost(t *testing.T) {
	b := newQueryBench(t, "compile: bastion", onAll)
	x := b.exchange()
	x.compiles(t, "web1", "{}", "Class web")
	wantText(t, x.queries("lb", "nodes[certname] {}"), "these hosts have never reported: web2")

	x.gen.Mask.Add("example-pass-123")
	must(t, x.gen.Reports.Put(facts.Puppet, x.gen.Fleet.Host("web2"), []byte(`{"word": "example-pass-123"}`), func(r *facts.Report) { r.Applied[""] = nil }))
	wantText(t, x.queries("lb", "inventory[trusted.hostname] { certname = 'web2' }"), "[{trusted.hostname:web2}]")
	wantText(t, x.queries("lb", "inventory[facts.word] {}"), "only its masked form is stored for web2")
	wantText(t, x.queries("lb", "resources[certname] {}"), "no catalog is stored for these hosts: web2")

	x.compiles(t, "web2", `{"word": "a example-pass-123"}`, "Class web")
	b.write("hosts", "lb\nweb2")
	b.reopen()
	x = b.exchange()
	wantText(t, x.queries("lb", "inventory[certname, facts.word] {}"), "[{certname:web2,facts.word:a example-pass-123}]")
	wantText(t, x.gen.Mask.String("a example-pass-123"), "a ********")
}

func TestAHostThatCompilesItsOwnCatalogHasOnlyFacts(t *testing.T) {
	b := newQueryBench(t, "exports: {Key: {from: all, to: all}}", "- {hosts: lb, puppet: {}}\n- {hosts: web1, roles: [puppet]}")
	x := b.exchange()
	must(t, x.store(&node{host: x.gen.Fleet.Host("web1"), options: options{certname: "web1"}}, compiled{facts: []byte(`{"a": 1}`)}))
	wantText(t, x.queries("lb", "inventory[trusted.certname, facts.a] {}"), "[{trusted.certname:web1,facts.a:1}]")
	wantText(t, x.queries("lb", "nodes { resources { type = 'Class' } }"), "the hosts that compile their own: web1; set puppet.compile: bastion")
}

func TestACatalogGoesWithItsPartAndADryRunStoresNone(t *testing.T) {
	b := newQueryBench(t, "compile: bastion", "- {hosts: lb, puppet: {}}\n- {hosts: lb, puppet: {manifest: app.pp}}")
	second := b.exchange()
	second.play = &action.BoundPlay{MatchedPlay: second.peers[1], Generation: second.gen}
	second.compiles(t, "lb", "{}", "Class app")
	x := b.exchange()
	x.compiles(t, "lb", "{}", "Class site")
	wantText(t, x.queries("lb", "resources[title] { order by title }"), "[{title:app},{title:site}]")

	b.write("site.yaml", "- {hosts: lb, puppet: {}}")
	applied := filepath.Join(x.gen.Reports.CatalogFolder(facts.Puppet, "lb"), "applied.json")
	must(t, os.WriteFile(applied, nil, 0o600))
	for _, isDry := range []bool{true, false} {
		b.reopen()
		x = b.exchange()
		wantText(t, x.queries("lb", "resources[title] { order by title }"), "[{title:app},{title:site}]")
		x.gen.Reports.DryRun = isDry
		x.compiles(t, "lb", "{}", "Class next")
		wantText(t, x.queries("lb", "resources[title] {}"), "[{title:next}]")
	}
	files, _ := os.ReadDir(filepath.Dir(applied))
	wantText(t, fmt.Sprint(len(files), files), "2 [- applied.json")
}

func TestACatalogUnderAnotherKeyIsGatheredAgain(t *testing.T) {
	b := newQueryBench(t, "compile: bastion", "- {hosts: 'lb,web1', puppet: {}}")
	b.exchange().compiles(t, "web1", "{}", "Class web")
	b.reopen()
	b.play.Generation.Reports.KeyFile = filepath.Join(b.dir, "hosts")
	wantText(t, b.exchange().queries("lb", "resources {}"), "no catalog is stored for these hosts: web1")
}
