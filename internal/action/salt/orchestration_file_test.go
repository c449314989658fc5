package salt

import (
	"fmt"
	"strings"
	"testing"

	"bridge/internal/action/salt/target"
)

func TestOrchestrationFilesAreReadOrRefusedByName(t *testing.T) {
	const ping = "{salt.function: [{name: test.ping}, {tgt: '*'}]}"
	for file, want := range map[string]string{
		"a: {salt.state: [{tgt: 'w*'}, {sls: 'x,y'}, {batch: 25%}, {require: [{salt: c}]}]}\nb: " + ping + "\nc: " + ping:   "[c (test.ping on *) a (x and y on w*, batch 25%, requires c) b (test.ping on *)]",
		"a: {salt: [state, {tgt: [p, q]}, {tgt_type: list}, {highstate: true}, {require: [test.ping]}]}\ninclude: [.other]": "[first (test.ping on *) a (highstate on p,q, requires first)]",

		"\na: {salt.runner: [{name: jobs.active}]}": "orch.main:2: a: bridge runs only salt.state and salt.function here, not salt.runner",
		"a: test.nop": "not test.nop",
		"a: {salt.state: [{tgt: x}, {sls: y}, {onfail: [b]}]}":                "does not have salt.state's onfail",
		"a: {salt.state: [{tgt: x}, {sls: y}, {subset: 1}]}":                  "does not have salt.state's subset",
		"a: {salt.state: [{tgt: x}, {sls: y}], cmd.run: []}":                  "2 functions (salt.state, cmd.run)",
		"a: {salt.state: [{tgt: x}]}":                                         "nothing to apply",
		"a: {salt.state: [{sls: y}]}":                                         "no tgt",
		"a: {salt.state: [{tgt: 'x and'}, {tgt_type: compound}, {sls: y}]}":   "tgt: it ends where a target should follow",
		"a: {salt.state: [{tgt: x}, {sls: y}, {pillar: [1]}]}":                "pillar is not a mapping",
		"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{file: b}]}]}":       "requires a file state",
		"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{salt: b}]}]}":       "requires b, which is not a step",
		"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{salt: a}]}]}":       "cycle (a -> a)",
		"a: {salt.function: [{tgt: x}]}":                                      `"a" is not the name of a Salt function`,
		"include: [orch.other]\nfirst: " + ping:                               "orch.main:2: the ID first is also in orch.other:1",
		"extend: {first: {salt.function: [{tgt: y}]}}\ninclude: [orch.other]": "orch.main:1: extend: bridge does not have this",
	} {
		files := map[string]string{"orch.main": file, "orch.other": "first: " + ping}
		reader := fileReader{
			parse: func(tgt any, kind string) (*target.Target, error) { return target.Parse(tgt, kind, target.Options{}) },
			render: func(sls string) (slsFile, error) {
				return slsFile{path: sls, text: files[sls], data: mapOf(t, files[sls])}, nil
			},
		}
		if got := fmt.Sprint(reader.plan("orch.main")); !strings.Contains(got, want) {
			t.Errorf("%s:\ngot %s\nwant %s", file, got, want)
		}
	}
}
