package puppet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"bridge/internal/action/puppet/compiler"
	"bridge/lab/contract"
)

func TestWhatAHostMayChooseOnTheBastion(t *testing.T) {
	const first = `{"fqdn": "web1.test", "hostname": "www", "os": {"family": "Debian"}, "rack": "r1", "role": "web", "uptime": 1}`
	for _, test := range []struct {
		now, variable, file string
		encrypted           bool
		want                string
	}{
		{first, "fqdn", "web1.test", true, ""},
		{first, "os.family", "Debian", true, ""},
		{first, "bridge.name", "web1.test", true, ""},
		{first, "hostname", "www", false, ""},
		{first, "hostname", "www", true, "it is not as in the inventory"},
		{first, "rack", "r1", false, ""},
		{first, "rack", "r1", true, "add rack to puppet.trusted_facts"},
		{`{"fqdn": "db1.test"}`, "fqdn", "db1.test", false, `fqdn was "web1.test", and is now "db1.test"; if that is right, run bridge accept`},
		{`{"os": {"family": "RedHat"}}`, "os.family", "RedHat", true, `os.family was "Debian", and is now "RedHat"`},
		{`{"rack": "../nodes/x"}`, "rack", "x", false, "holds a slash, two dots or a wildcard"},
		{`{"rack": "*"}`, "rack", "x", false, "holds a slash, two dots or a wildcard"},
		{`{"rack": "db1.test"}`, "rack", "db1.test", false, "by the inventory is another host's"},
		{first, "$role", "../nodes/db1", false, "the variable $role holds a slash, two dots or a wildcard"},
		{first, "$role", "db1.test", false, "by the inventory is another host's"},
		{`{"role": "web", "uptime": 2}`, "$role", "web", true, ""},
		{`{"role": "db", "uptime": 2}`, "$role", "db", true, `role was "web", and is now "db"`},
	} {
		b := newBench(t, "{code: envs/production, compile: bastion, trusted_facts: [os]}", map[string]string{
			"hosts": "web1.test\ndb1.test", "envs/production/hiera.yaml": plainHierarchy("%{trusted.certname}.yaml", "%{rack}.yaml"), "envs/production/data/db1.test.yaml": "",
		})
		a := b.load()
		n, err := a.prepare(t.Context(), &contract.Fake{Target: a.gen.Fleet.Host("web1.test")})
		must(t, err)
		known, _ := readReport([]byte(first))
		must(t, a.acceptFirst(n, known))

		choose := func(file string) []compiler.Choice {
			c := compiler.Choice{File: b.dir + "/envs/production/data/" + file + ".yaml", Encrypted: test.encrypted, Variables: map[string]any{"role": file}}
			if !strings.HasPrefix(test.variable, "$") {
				c.Facts, c.Variables = [][]string{segments(test.variable)}, nil
			}
			return []compiler.Choice{c}
		}
		now, _ := readReport([]byte(test.now))
		err = a.checkChoices(n, now, choose(test.file), func(facts json.RawMessage) ([]compiler.Choice, error) {
			earlier, err := readReport(facts)
			return choose(fmt.Sprint(earlier.values["role"])), err
		})
		if wantText(t, err, test.want); test.want == "" && err != nil {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
