package puppetdb_test

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bridge/internal/puppetdb"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t testing.TB, letter string) cipher.AEAD {
	block, err := aes.NewCipher([]byte(strings.Repeat(letter, 32)))
	must(t, err)
	key, err := cipher.NewGCMWithRandomNonce(block)
	must(t, err)
	return key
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
		must(t, puppetdb.Write(file, webCatalog(n), newKey(t, "k")))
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
	got, secrets, err := parse(t, query).Run(nodes, newKey(t, "k"))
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
