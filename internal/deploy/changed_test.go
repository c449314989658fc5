package deploy

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strconv"
	"testing"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/record/inputs"
	"bridge/internal/site"
	"bridge/runner"
)

// recorded is like applying, for an engine whose only input is its play's name.
type recorded struct{ applying }

func (r recorded) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	return play.Step(declaring{r.on(play), play.Name}).Only(), nil
}

func (r recorded) Report(_ context.Context, play *action.BoundPlay) (action.Action, error) {
	return r.on(play), nil
}

type declaring struct {
	action.Action
	input string
}

func (declaring) IsTracked() bool { return true }

func (d declaring) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	err := s.Declare(func() (inputs.Declaration, error) {
		return inputs.Declaration{Given: inputs.Given{"its play": {[]byte(d.input)}}}, nil
	})
	if err != nil {
		return runner.Result{}, err
	}
	return d.Action.Apply(ctx, s)
}

// only runs one playbook.
func (b *bastion) only(name string, req Request, want ...string) {
	b.t.Helper()
	books, err := site.Choose(b.config(), []string{filepath.Join(b.dir, name)})
	b.must(err)
	req.Playbooks, req.Warn, req.Engines = books, b.warn, action.Engines{"puppet": b.engine}
	if req.Kind == Facts {
		req.Engines = req.Engines.Reporting()
	}
	rec, err := Run(b.t.Context(), b.config(), req)
	b.must(err)
	b.entries(rec, want...)
}

const onWeb1 = "- {hosts: web1, puppet: {}}"

func TestAChangeVoidsTheRecordsOfWhatFollowsIt(t *testing.T) {
	b := newBastion(t, "[first.yaml, second.yaml, third.yaml]", "first.yaml", onWeb1, "second.yaml", onWeb1, "third.yaml", onWeb1, "trial.yaml", onWeb1)
	next := unchanged
	b.engine = recorded{func(*action.BoundPlay, action.Session) (result runner.Result, _ error) {
		result, next = next, unchanged
		return result, nil
	}}
	changed, some := runner.Result{Status: runner.Changed, Changed: 1}, Request{Kind: Playbooks, Changed: true}
	b.run(Request{}, "web1 unchanged", "web1 unchanged", "web1 unchanged")

	next = changed
	b.only("second.yaml", Request{Kind: Playbooks}, "web1 changed")
	b.run(Request{Changed: true}, "web1 skipped", "web1 skipped", "web1 unchanged")

	next = runner.Result{Status: runner.Failed, Changed: 1, Failed: 1}
	b.only("second.yaml", Request{Kind: Playbooks}, "web1 failed")
	b.run(Request{Changed: true}, "web1 skipped", "web1 unchanged", "web1 unchanged")

	// Once a run has taken a trial back, the trial has work to do again.
	next = changed
	b.only("trial.yaml", some, "web1 changed")
	b.only("trial.yaml", some, "web1 skipped")
	next = changed
	rec := b.run(Request{Changed: true}, "web1 changed", "web1 unchanged", "web1 unchanged")
	b.equal(rec.Hosts[1].Because, "an earlier play has just changed it")
	b.only("trial.yaml", some, "web1 unchanged")
}

func TestExportsFromOutsideThePlaybooksAreTakenBack(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", onWeb1, "trial.yaml", onWeb1)
	port := 80
	b.engine = recorded{func(play *action.BoundPlay, s action.Session) (runner.Result, error) {
		return unchanged, play.Generation.Reports.Put(facts.Puppet, s.Host(), nil, func(r *facts.Report) {
			r.Shared = []facts.Item{{Type: "file", Data: json.RawMessage(`{"port": ` + strconv.Itoa(port) + "}")}}
		})
	}}
	b.run(Request{}, "web1 unchanged")
	for name, kind := range map[string]Kind{"trial.yaml": Playbooks, "site.yaml": Facts} {
		b.only(name, Request{Kind: kind}, "web1 unchanged")
		b.run(Request{Changed: true}, "web1 skipped")
		port = 8080
		b.only(name, Request{Kind: kind}, "web1 unchanged")
		port = 80
		b.run(Request{Changed: true}, "web1 unchanged")
	}
}

func TestAHostsLoginAndCheckAreInputs(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", "- {hosts: web1, puppet: {}}\n- {hosts: localhost, puppet: {}, check: 'test {{ port }} = 80'}",
		"hosts", "web1\nlocalhost ansible_connection=local port=80")
	b.engine = recorded{b.engine.(applying)}
	b.run(Request{}, "web1 unchanged", "localhost unchanged")
	b.run(Request{Changed: true}, "web1 skipped", "localhost skipped")
	b.write("hosts", "web1 ansible_port=2222\nlocalhost ansible_connection=local port=81")
	rec := b.run(Request{Changed: true}, "web1 unchanged", "localhost failed")
	b.equal([]string{rec.Hosts[0].Because, rec.Hosts[1].Because}, []string{"its address or its login changed", "the play's check changed"})
}
