package puppetdb_test

import (
	"encoding/json"
	"strings"
	"testing"

	"bridge/internal/action/puppet/puppetdb"
)

// These have the shapes that sites' manifests use.
var common = []string{
	`nodes[certname] { resources { type = "Class" and title = "Role::Web" } order by certname}`,
	`nodes { resources { type =  "Class" and title in ["A", 'B'] } and resources { type = 'Db::Section' } }`,
	`resources[certname,tags,parameters] { type = 'Sshkey' and exported = true and parameters.ensure = 'present' order by title, parameters }`,
	`resources [title, certname] { (((type ~ "^Profile::" or title ~ "^Profile") and tags = "a::b") and (title != "X")) }`,
	`resources[title] { type = "Redis" and certname in resources[certname] { title = "Role::Redis" } group by title }`,
	"resources[title, parameters]{\n exported=true and tag='a' and nodes { deactivated is null and expired is null }\n}\n",
	`resources[count()] {type = "Database" and certname ~ "db-\\d+.*"}`,
	`inventory[certname, facts.ssh.rsa.key] { facts.trusted.extensions.pp_role = "web" and facts.build is not null limit 1}`,
	`facts[certname, name, value] { name in ["ipaddress","fqdn"] and certname in inventory[certname] { facts.os.release.major >= "12" } }`,
	`["from", "resources", ["and", ["=", "type", "Class"], ["=", ["node", "active"], true], ["=", ["parameter", "port"], 80]]]`,
}

func TestCommonQueriesParse(t *testing.T) {
	for _, query := range common {
		if q := parse(t, query); q.ReadsResources() != strings.Contains(query, "resources") {
			t.Errorf("%s: ReadsResources is %v", query, q.ReadsResources())
		}
	}
}

func TestAQuestionHasOneSpelling(t *testing.T) {
	want := `["from","nodes",["extract",["certname"],["not",["=","certname","a"]]],["limit",1]]`
	for _, query := range []string{`nodes[certname]{certname!='a' limit 1}`, "nodes [ certname ] {\n !(certname = \"\\u0061\") limit 01 }", " " + want} {
		if got := parse(t, query).String(); got != want {
			t.Errorf("%s is %s", query, got)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for query, want := range map[string]string{
		``:           "expected an entity",
		`reports {}`: `the entity "reports"`,
		`nodes { events { status = "failure" } }`:   `the entity "events"`,
		`nodes { hostname = "a" }`:                  `nodes has no field "hostname"`,
		`resources[titel] {}`:                       `did you mean "title"?`,
		`nodes { latest_report_status = "failed" }`: `does not keep the field "latest_report_status"`,
		`resources[resource] {}`:                    `does not keep the field "resource"`,
		`facts[avg(value)] {}`:                      `the function "avg"`,
		`inventory { facts.match("a.*").b = 1 }`:    "match()",
		`inventory { facts.a in [1, 2] }`:           "join those with or",
		`nodes { certname ~ '\bweb' }`:              `cannot match "\\b"`,
		`nodes { certname ~ "\d" }`:                 "double each backslash",
		"nodes {\n certname == 'a' }":               `on line 2, at "= 'a' }"`,
		`resources { facts { name = "a" } }`:        "certname in facts[certname]",
		`resources[type, count()] {}`:               "add it to group by",
		`facts[name] { group by name limit 1 }`:     "cannot combine group by",
		`["=", "certname", "a"]`:                    `["from", entity, ...]`,
		`["from", "nodes"] x`:                       "not valid JSON",
		`["from", "nodes", ["like", "a", "b"]]`:     `["like","a","b"] is not a condition`,

		"nodes { " + strings.Repeat("(", 100_000):                                         "nested more than 100 deep",
		"facts { value = " + strings.Repeat("[", 100_000):                                 "nested more than 100 deep",
		strings.Repeat("[", 200) + strings.Repeat("]", 200):                               "nested more than 100 deep",
		"nodes {}" + strings.Repeat(" ", 1<<20):                                           "the limit is 1048576",
		"nodes { " + strings.Repeat(`facts { name = "a" } or `, 101) + `certname = "a" }`: "more than 100 subqueries",
		"nodes { " + strings.Repeat(`certname ~ "a" or `, 2000) + `certname = "a" }`:      "more than 2000 conditions",
		`nodes { certname ~ "` + strings.Repeat("a", 100_001) + `" }`:                     "more than 100000 bytes",
	} {
		if _, err := puppetdb.Parse(query); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 {
			t.Errorf("%.60s: got %v, want %s", query, err, want)
		}
	}
}

// FuzzQuery checks that whatever parses has a stable spelling, and an answer that is JSON.
func FuzzQuery(f *testing.F) {
	recording := recorded(f)
	for _, query := range common {
		f.Add(query)
	}
	for _, c := range recording.Cases[:60] {
		f.Add(c.Query)
	}
	catalog := recording.Hosts["lb"]
	nodes := []puppetdb.Node{{Certname: "lb", Fresh: []*puppetdb.Catalog{&catalog}}, {Certname: "new"}}
	f.Fuzz(func(t *testing.T, text string) {
		q, err := puppetdb.Parse(text)
		if err != nil {
			return
		}
		again := parse(t, q.String())
		answer, _, err := q.Run(nodes, nil)
		must(t, err)
		second, _, err := again.Run(nodes, nil)
		must(t, err)
		if again.String() != q.String() || string(second) != string(answer) || !json.Valid(answer) {
			t.Errorf("%s\n%s\n%s\n%s", q, again, answer, second)
		}
	})
}
