//go:build lab

package salt

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/lab/contract"
	"bridge/playbooks"
	"bridge/runner"
)

// orchestrating returns a fleet of hosts whose names say how their turns end, with
// a play for each of some orchestration files.
func orchestrating(t *testing.T, files map[string]string) (playOf func(sls string) *action.BoundPlay) {
	tree := map[string]string{"hosts": "fails\nfine\nflaky\noff\n"}
	for sls, text := range files {
		tree["salt/"+sls+".sls"] = text
	}
	f := newFakeFleet(t, tree)
	for _, h := range f.play.Matched {
		f.reports(h.ID, "{}")
	}
	return func(sls string) *action.BoundPlay {
		play := *f.play
		play.Action, play.Source = &playbooks.Orchestrate{SLS: sls}, sls
		return &play
	}
}

// stepsOf runs a play, and describes its steps and its error.
func stepsOf(t *testing.T, play *action.BoundPlay) string {
	steps, err := OrchestrateEngine{}.Load(t.Context(), play)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	err = steps(t.Context(), func(step action.Step) (outcomes []runner.Outcome) {
		var ended []string
		for _, h := range step.Hosts {
			result, err := runner.Result{}, runner.Disabled.Errorf("off")
			if step.Blocked != "" {
				err = runner.Blocked.Errorf("blocked")
			} else if h.ID != "off" {
				result, err = step.Action.Apply(t.Context(), &contract.Fake{Target: h, Reply: func(remote.Job, io.Writer) (remote.Exit, error) {
					exit := remote.Exit{Report: []byte(`{"local": ` + oneState + `}`)}
					if h.ID == "fails" || h.ID == "flaky" && !step.Retries {
						exit.Code = 2
					}
					return exit, nil
				}})
			}
			if err != nil {
				result.Status = runner.StatusOf(err)
			}
			outcomes, ended = append(outcomes, runner.Outcome{Host: h, Result: result}), append(ended, h.ID+" "+string(result.Status))
		}
		fmt.Fprintf(&got, "%s: %s; ", step.Name, cmp.Or(step.Blocked, strings.Join(ended, ", ")))
		return outcomes
	})
	return fmt.Sprint(&got, err)
}

func TestSaltOrchestrationFilesAreListedOrRefused(t *testing.T) {
	const ping = "{salt.function: [{name: test.ping}, {tgt: '*'}]}"
	cases := [][2]string{
		{
			"a: {salt.state: [{tgt: 'f*'}, {sls: 'x,y'}, {batch: 25%}, {require: [{salt: c}]}]}\nb: {salt.runner: [{name: test.arg}, {onfail: [a]}]}\nc: " + ping,
			"[c (test.ping on *): 4 hosts a (x and y on f*, batch 25%, requires c): 3 hosts b (the runner test.arg, with onfail)]",
		},
		{"\na: {salt.wheel: [{name: key.delete}]}", ".sls:2: a: salt.wheel needs a running master"},
		{"a: salt.stat", "the bastion's Salt has no state salt.stat"},
		{"a: {salt.runner: [{name: jobs.active}]}", ".sls:1: a: the runner jobs.active needs a running master"},
		{"a: {salt.runner: [{name: site.lost}]}", "there is no runner site.lost"},
		{"a: {salt.state: [{tgt: x}]}", "nothing to apply"},
		{"a: {salt.state: [{sls: y}]}", "no tgt"},
		{"a: {salt.state: [{tgt: x}, {sls: y}, {ret: mysql}]}", "no returner"},
		{"a: {salt.state: [{tgt: x}, {sls: y}, {pillar: [1]}]}", "pillar is not a mapping"},
		{"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{salt: b}]}]}", "does not exist"},
		{"a: {salt.state: [{tgt: x}, {sls: y}, {require: [{salt: a}]}]}", "Recursive requisites"},
		{"a: {salt.function: [{tgt: x}]}", `"a" is not the name of a Salt function`},
		{"include: [lost]", "lost"},
		{"a: b\n{{ pillar.port }}", ".sls:2: the key or grain port is undefined"},
		{"{{ salt.saltutil.runner('manage.up') }}", "so they are read when it starts"},
		{"# nothing", "has no steps"},
	}
	files := map[string]string{}
	for i, c := range cases {
		files[fmt.Sprint("file", i)] = c[0]
	}
	playOf := orchestrating(t, files)
	for i, c := range cases {
		p, err := openOrchestration(playOf(fmt.Sprint("file", i)))
		check(t, err)
		wantParts(t, fmt.Sprint(p.Describe(t.Context())), c[1])
	}
}

func TestSaltOrchestrationGoesOnAsUnderAMaster(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "mark")
	playOf := orchestrating(t, map[string]string{
		"main": `
disabled: {salt.state: [{tgt: 'off'}, {sls: s}]}
again: {salt.state: [{tgt: flaky}, {sls: s}, {retry: {attempts: 3, interval: 0}}, {require: [disabled]}]}
some: {salt.function: [{name: test.ping}, {tgt: 'fine,flaky'}, {tgt_type: list}, {subset: 1}, {parallel: true}]}
optional: {salt.state: [{tgt: nobody}, {sls: s}, {expect_minions: false}]}
here: {cmd.run: [{name: touch ` + mark + `}, {require: [optional]}]}
empty: {salt.state: [{tgt: 'role:db'}, {tgt_type: grain}, {sls: s}]}
after: {salt.state: [{tgt: fine}, {sls: s}, {require: [empty]}]}
hard: {salt.state: [{tgt: 'f*'}, {sls: s}, {failhard: true}]}
last: {salt.state: [{tgt: fine}, {sls: s}]}`,
		"loop": "self: {salt.runner: [{name: state.orchestrate}, {mods: loop}]}",
	})
	play := playOf("main")
	play.Noop = true
	wantParts(t, stepsOf(t, play), "some: fine skipped; ", "here: localhost would-change; ")
	if _, err := os.Stat(mark); err == nil {
		t.Error("a dry run has written a file on the bastion")
	}
	wantParts(t, stepsOf(t, playOf("main")), "disabled: off disabled; again: flaky failed; again: flaky unchanged; some: fine unchanged; optional: ; "+
		"here: localhost changed; empty: ; after: One or more requisite failed: main.empty; hard: fails failed, fine blocked, flaky blocked; "+
		"last: something has failed, and failhard is set; ", "main.sls:7: the step empty matches none")
	wantParts(t, fmt.Sprint(play.Generation.Warnings()), "main.sls:3: the step again runs without disabled")
	wantParts(t, stepsOf(t, playOf("loop")), "it is over 10 files deep")
}
