package puppetdb_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bridge/internal/action/puppet/puppetdb"
	"bridge/lab/queries"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func webCatalog(n int) puppetdb.Catalog {
	return puppetdb.Catalog{
		Environment: "production", Time: noon, Secrets: []string{fmt.Sprint("secret-", n)},
		Facts:   fmt.Appendf(nil, `{"site": {"rack": %d, "dc": "ams"}}`, n),
		Trusted: fmt.Appendf(nil, `{"hostname": "web%d"}`, n),
		Resources: fmt.Appendf(nil, `[
			{"type": "Probe", "title": "http-%d", "tags": ["monitor"], "exported": true, "parameters": {"password": "secret-%[1]d"}},
			{"type": "Class", "title": "Web", "tags": ["class"], "file": "site.pp", "line": 3, "parameters": {"port": 8%[1]d}}]`, n),
	}
}

// webNodes stores web2 and web1, under the key "k".
func webNodes(t testing.TB) (nodes []puppetdb.Node) {
	for _, n := range []int{2, 1} {
		file := filepath.Join(t.TempDir(), "catalogs", "web")
		must(t, puppetdb.Write(file, webCatalog(n), queries.Key("k")))
		nodes = append(nodes, puppetdb.Node{Certname: fmt.Sprint("web", n), Files: []string{file}})
	}
	return nodes
}

func parse(t testing.TB, text string) *puppetdb.Query {
	t.Helper()
	q, err := puppetdb.Parse(text)
	must(t, err)
	return q
}

func answers(t *testing.T, nodes []puppetdb.Node, query, want string, wantSecrets ...string) {
	t.Helper()
	got, secrets, err := parse(t, query).Run(nodes, queries.Key("k"))
	if err != nil || string(got) != want || fmt.Sprint(secrets) != fmt.Sprint(wantSecrets) {
		t.Errorf("%s\n got %s %v %v\nwant %s %v", query, got, secrets, err, want, wantSecrets)
	}
}

func TestAnAnswerBringsTheSecretsOfItsRows(t *testing.T) {
	nodes := webNodes(t)
	answers(t, nodes, `resources[title] { tag = "Monitor" }`, `[{"title":"http-1"},{"title":"http-2"}]`, "secret-1", "secret-2")
	answers(t, nodes, `resources[title] { exported = true order by title desc limit 1 }`, `[{"title":"http-2"}]`, "secret-2")
	answers(t, nodes, `inventory[facts.site] { resources { parameters.port = 81 } }`, `[{"facts.site":{"dc":"ams","rack":1}}]`, "secret-1")
	answers(t, nodes, `resources[type, count()] { group by type }`, `[{"count":2,"type":"Class"},{"count":2,"type":"Probe"}]`, "secret-1", "secret-2")
	answers(t, nodes, `fact_contents[count()] { path ~> ["site", ".*"] }`, `[{"count":4}]`)
	answers(t, nil, `nodes[count()] {}`, `[{"count":0}]`)
	answers(t, nil, `nodes {}`, `[]`)
}

func TestAHostsCatalogsAreJoined(t *testing.T) {
	node, newer := webNodes(t)[1], webCatalog(3)
	newer.Time = noon.Add(time.Hour)
	node.Fresh = []*puppetdb.Catalog{&newer}
	nodes := []puppetdb.Node{node}
	answers(t, nodes, `resources[title, parameters.port] { order by title }`,
		`[{"title":"Web","parameters.port":83},{"title":"http-1","parameters.port":null},{"title":"http-3","parameters.port":null}]`, "secret-1", "secret-3")
	answers(t, nodes, `inventory[facts.site.rack] {}`, `[{"facts.site.rack":3}]`, "secret-3")
}

func TestHiddenExportsAreLeftOut(t *testing.T) {
	nodes := webNodes(t)
	nodes[0].HidesExport = func(string) bool { return true }
	answers(t, nodes, `resources[count()] {}`, `[{"count":3}]`)
	answers(t, nodes, `nodes[certname] { resources { parameters.password ~ "^s" } }`, `[{"certname":"web1"}]`, "secret-1")
}

func TestFactsStandInForACatalog(t *testing.T) {
	facts := func() (map[string]json.RawMessage, error) {
		return map[string]json.RawMessage{"role": []byte(` "db" `)}, nil
	}
	nodes := []puppetdb.Node{{Certname: "db", Facts: facts, Environment: "test", Time: noon}, {Certname: "new"}}
	answers(t, nodes, `facts {}`, `[{"certname":"db","environment":"test","name":"role","value":"db"}]`)
	answers(t, nodes, `inventory[certname] {}`, `[{"certname":"db"}]`)
	answers(t, nodes, `nodes[certname] { catalog_environment is null }`, `[{"certname":"db"},{"certname":"new"}]`)
	answers(t, nodes, `resources {}`, `[]`)
}

func recorded(t testing.TB) (recording queries.Recording) {
	text, err := os.ReadFile("testdata/recorded.json")
	must(t, err)
	must(t, json.Unmarshal(text, &recording))
	return recording
}

// make record-queries asks a real PuppetDB again.
func TestRecordedAnswersOfPuppetDB(t *testing.T) {
	recording := recorded(t)
	tally, err := recording.Compare(t.TempDir())
	must(t, err)
	if tally.WithRows < len(recording.Cases)/4 || tally.Refused > len(recording.Cases)/12 {
		t.Error(tally)
	}
}

func TestTheSameDataGivesTheSameBytes(t *testing.T) {
	recording := recorded(t)
	var nodes []puppetdb.Node
	for name, catalog := range recording.Hosts {
		for n := range 3 {
			nodes = append(nodes, puppetdb.Node{Certname: fmt.Sprint(name, n), Fresh: []*puppetdb.Catalog{&catalog}})
		}
	}
	for _, c := range recording.Cases {
		q, err := puppetdb.Parse(c.Query)
		if err != nil {
			continue
		}
		first, _, err := q.Run(nodes, nil)
		must(t, err)
		slices.Reverse(nodes)
		if second, _, _ := q.Run(nodes, nil); !bytes.Equal(first, second) {
			t.Errorf("%s\n%s\n%s", c.Query, first, second)
		}
	}
}

func TestAPageIsAPartOfTheWholeAnswer(t *testing.T) {
	var nodes []puppetdb.Node
	for n := range 9 {
		facts := fmt.Appendf(nil, `{"list": [%s%d]}`, strings.Repeat(fmt.Sprintf("3,%d,null,1,", n%4), 50), n)
		nodes = append(nodes, puppetdb.Node{Certname: fmt.Sprint("host", n), Fresh: []*puppetdb.Catalog{{Facts: facts}}})
	}
	for _, order := range []string{"", "order by value", "order by value desc", "order by path desc, value"} {
		whole, _, err := parse(t, "fact_contents {"+order+"}").Run(nodes, nil)
		must(t, err)
		var rows []json.RawMessage
		must(t, json.Unmarshal(whole, &rows))
		page, _ := json.Marshal(rows[5:12])
		answers(t, nodes, "fact_contents {"+order+" limit 7 offset 5}", string(page))
	}
}

func TestAnAnswerHasALimitButACountAndAPageDoNot(t *testing.T) {
	many := puppetdb.Catalog{Facts: []byte(`{"list": [` + strings.Repeat("1,", 9999) + `2]}`)}
	large := puppetdb.Catalog{Facts: []byte(`{"text": "` + strings.Repeat("x", 4<<20) + `"}`)}
	for query, catalog := range map[string]*puppetdb.Catalog{`fact_contents[value] {}`: &many, `inventory {}`: &large} {
		nodes := slices.Repeat([]puppetdb.Node{{Certname: "host", Fresh: []*puppetdb.Catalog{catalog}}}, 26)
		if _, _, err := parse(t, query).Run(nodes, nil); err == nil || !strings.Contains(err.Error(), "narrow the query") {
			t.Errorf("%s: %v", query, err)
		}
		if catalog == &many {
			answers(t, nodes, `fact_contents[count()] {}`, `[{"count":260000}]`)
			answers(t, nodes, `fact_contents[value] { order by value desc limit 2 offset 25 }`, `[{"value":2},{"value":1}]`)
		}
	}
}
