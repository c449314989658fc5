package salt

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/action/salt/target"
	"bridge/internal/remote"
	"bridge/lab/contract"
	"bridge/playbooks"
	"bridge/runner"
)

func TestOrchestrationFilesAreReadOrRefusedByName(t *testing.T) {
	const ping = "{salt.function: [{name: test.ping}, {tgt: '*'}]}"
	for file, want := range map[string]string{
		"a: {salt.state: [{tgt: 'w*'}, {sls: 'x,y'}, {batch: 25%}, {require: [{salt: c}]}]}\nb: " + ping + "\nc: " + ping:   "[c (test.ping on *) a (x and y on w*, batch 25%, requires c) b (test.ping on *)]",
		"a: {salt: [state, {tgt: [p, q]}, {tgt_type: list}, {highstate: true}, {require: [test.ping]}]}\ninclude: [.other]": "[first (test.ping on *) a (highstate on p,q, requires first)]",

		"\na: {salt.runner: [{name: jobs.active}]}": "orch.main:2: a: bridge runs only salt.state and salt.function here, not salt.runner",
		"a: test.nop": "not test.nop",
		"a: {salt.state: [{tgt: x}, {sls: y}, {onfail: [b]}]}":                "does not support salt.state's onfail",
		"a: {salt.state: [{tgt: x}, {sls: y}, {subset: 1}]}":                  "does not support salt.state's subset",
		"a: {salt.state: [{tgt: x}, {sls: y}], cmd.run: []}":                  "2 functions (salt.state, cmd.run)",
		"a: {salt.state: [{tgt: x}]}":                                         "nothing to apply",
		"a: {salt.state: [{sls: y}]}":                                         "no tgt",
		"a: {salt.state: [{tgt: x}, {tgt_type: glbo}, {sls: y}]}":             `tgt: "glbo" is not a type of target`,
		"a: {salt.state: [{tgt: x}, {sls: y}, {pillar: [1]}]}":                "pillar is not a mapping",
		"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{file: b}]}]}":       "requires a file state",
		"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{salt: b}]}]}":       "requires b, which is not a step",
		"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{salt: a}]}]}":       "cycle (a -> a)",
		"a: {salt.function: [{tgt: x}]}":                                      `"a" is not the name of a Salt function`,
		"include: [orch.other]\nfirst: " + ping:                               "orch.main:2: the ID first is also in orch.other:1",
		"extend: {first: {salt.function: [{tgt: y}]}}\ninclude: [orch.other]": "orch.main:1: extend: bridge does not support this",
	} {
		files := map[string]string{"orch.main": file, "orch.other": "first: " + ping}
		if got := fmt.Sprint(planOfFiles(t, files)); !strings.Contains(got, want) {
			t.Errorf("%s:\ngot %s\nwant %s", file, got, want)
		}
	}
}

// The orders are those of state.orchestrate under a real salt-master 3008.4.
func TestStepsRunInAMastersOrder(t *testing.T) {
	for requirements, want := range map[string]string{
		"{i: [], a: [e, c], b: [], c: [], d: [], e: [d]}": "icbdea",
		"{a: [c], b: [], c: []}":                          "cab",
		"{z: [x, y], y: [], m: [w], x: [], w: []}":        "yxzwm",
	} {
		var file strings.Builder
		for id, required := range mapOf(t, requirements).All {
			fmt.Fprintf(&file, "%s: {salt.function: [{name: test.ping}, {tgt: '*'}, {require: %s}]}\n", id, jsonOf(t, required))
		}
		plan, err := planOfFiles(t, map[string]string{"orch.main": file.String()})
		got := ""
		for _, step := range plan {
			got += step.Name
		}
		if got != want {
			t.Errorf("%s: got %s, %v; want %s", requirements, got, err, want)
		}
	}
}

func planOfFiles(t *testing.T, files map[string]string) ([]*fileStep, error) {
	reader := fileReader{
		parse: func(tgt any, kind string) (*target.Target, error) { return labMatcher.Parse(tgt, kind, false) },
		render: func(sls string) (slsFile, error) {
			return slsFile{path: sls, text: files[sls], data: mapOf(t, files[sls])}, nil
		},
	}
	return reader.plan("orch.main")
}

func TestWhatStopsAnOrchestrationStep(t *testing.T) {
	const rest = "\nnext: {salt.state: [{tgt: b}, {sls: s}, {require: [first]}]}\nother: {salt.state: [{tgt: b}, {sls: s}]}"
	for _, c := range []struct {
		first    string
		failhard bool
		want     string
	}{
		{"{tgt: '*'}", false, "first: a failed, b unchanged; next: it requires first, which did not converge; other: b unchanged; <nil>"},
		{"{tgt: '*'}", true, "first: a failed, b blocked; next: " + stoppedByFailhard + "; other: " + stoppedByFailhard + "; <nil>"},
		{"{tgt: 'role:db'}, {tgt_type: grain}", false, "first: ; next: it requires first, which matches no host; other: b unchanged; orch.main:1: the step first matches none"},
		{"{tgt: nobody}", false, "orch.main:1: the step first matches none"},
		{"{tgt: nobody}, {expect_minions: false}", false, "first: ; next: b unchanged; other: b unchanged; <nil>"},
	} {
		if strings.Contains(c.first, "tgt_type") && labMatcher.Renderer == nil {
			continue
		}
		f := newFakeFleet(t, map[string]string{"hosts": "a\nb\n"})
		f.reports("a", "{}")
		f.reports("b", "{}")
		plan, err := planOfFiles(t, map[string]string{"orch.main": "first: {salt.state: [{sls: s}, " + c.first + "]}" + rest})
		if err != nil {
			t.Fatal(err)
		}
		f.play.Action = &playbooks.Orchestrate{}
		var got strings.Builder
		err = (&fileRun{Play: f.play, base: f.action, plan: plan, failhard: c.failhard}).steps(t.Context(), func(step action.Step) (outcomes []runner.Outcome) {
			var ended []string
			for _, h := range step.Hosts {
				result, err := step.Action.Apply(t.Context(), &contract.Fake{Target: h, Reply: func(remote.Job, io.Writer) (remote.Exit, error) {
					return remote.Exit{Report: []byte(`{"local": ` + oneState + `}`), Code: map[string]int{"a": 2}[h.ID]}, nil
				}})
				if err != nil {
					result.Status = runner.StatusOf(err)
				}
				outcomes, ended = append(outcomes, runner.Outcome{Result: result}), append(ended, h.ID+" "+string(result.Status))
			}
			fmt.Fprintf(&got, "%s: %s; ", step.Name, cmp.Or(step.Blocked, strings.Join(ended, ", ")))
			return outcomes
		})
		if fmt.Fprint(&got, err); !strings.HasPrefix(got.String(), c.want) {
			t.Errorf("%s:\ngot  %s\nwant %s", c.first, &got, c.want)
		}
	}
}

func TestAStepThatRunsWithoutOneThatItRequiresIsNamed(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "db\nweb\n"})
	plan, err := planOfFiles(t, map[string]string{
		"orch.main": "migrate: {salt.state: [{tgt: db}, {sls: s}]}\ndeploy: {salt.state: [{tgt: web}, {sls: s}, {require: [migrate]}]}",
	})
	if err != nil {
		t.Fatal(err)
	}
	f.play.Action = &playbooks.Orchestrate{}
	warnings := func(db runner.Status) string {
		err := (&fileRun{Play: f.play, base: f.action, plan: plan}).steps(t.Context(), func(action.Step) []runner.Outcome {
			return []runner.Outcome{{Result: runner.Result{Status: db}}}
		})
		return fmt.Sprint(f.play.Generation.Warnings(), err)
	}
	f.expect(warnings(runner.Skipped), "[] <nil>") // as a function is in a dry run
	f.expect(warnings(runner.Disabled), "orch.main:2: the step deploy runs without migrate")
}
