package deploy

import (
	"context"
	"errors"
	"testing"

	"bridge/internal/action"
	"bridge/internal/ansible/template"
	"bridge/internal/record"
	"bridge/runner"
)

// printing is an engine that gives a text, filled in, as each host's reason.
func printing(text string) applying {
	return func(play *action.BoundPlay, s action.Session) (runner.Result, error) {
		filled, err := template.Text(text, play.Vars(s.Host()))
		return runner.Result{Status: runner.Unchanged, Reason: filled}, err
	}
}

func failingOn(host string) applying {
	return func(_ *action.BoundPlay, s action.Session) (runner.Result, error) {
		if s.Host().ID == host {
			return runner.Result{}, errors.New("it broke")
		}
		return unchanged, nil
	}
}

func TestARegisteredValueIsThatOfItsLastPlayOrUndefined(t *testing.T) {
	const first = "- {hosts: localhost, run: echo old, register: v}\n"
	for name, c := range map[string]struct{ plays, want string }{
		"it succeeds":      {"- {hosts: localhost, run: echo new; echo noise >&2, register: v, check: 'test {{ v }} = new'}", "new"},
		"it fails":         {"- {hosts: localhost, run: echo new; false, register: v}", "{{ v }} is undefined"},
		"its check fails":  {"- {hosts: localhost, run: echo new, register: v, check: 'false'}", "{{ v }} is undefined"},
		"a gate blocks it": {"- {hosts: localhost, run: 'false', max_fail_percentage: 0}\n- {hosts: localhost, run: echo new, register: v}", "{{ v }} is undefined"},
		"it prints a lot":  {"- {hosts: localhost, run: 'yes', register: v}", "{{ v }} is undefined"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBastion(t, "[first.yaml, site.yaml]", "first.yaml", first+c.plays, "site.yaml", "- {hosts: web1, puppet: {}}")
			b.engine = printing("{{ v }}")
			rec, err := b.try(Request{})
			b.must(err)
			b.contains(rec.Hosts[len(rec.Hosts)-1].Reason, c.want)
		})
	}
}

func TestHostvarsHoldsNoSecretOfAnotherHost(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", "- {hosts: localhost, run: echo abc, register: ref}\n- {hosts: web1, puppet: {}}",
		"hosts", "[web]\nweb1 rack=r1\nweb2 rack=r2 pin=42 db_password=x url=db://marked-secret@h", "secrets/host_vars/web2.yaml", "pin: 42\nkey: marked-secret")
	b.engine = printing(`{{ hostvars.web2 | list }} {{ groups.web | map('extract', hostvars, 'rack') | join }} {{ hostvars['localhost'].ref.stdout }} {{ ref.stdout | upper }}`)
	b.equal(b.run(Request{}, "localhost changed", "web1 unchanged").Hosts[1].Reason, `["group_names","inventory_hostname","inventory_hostname_short","rack"] r1r2 abc ABC`)
}

func TestAGateBlocksItsPlaybookAndARequiredOneBlocksTheRest(t *testing.T) {
	b := newBastion(t, "[gated.yaml, {file: needed.yaml, required: true}, site.yaml]",
		"gated.yaml", "- {hosts: web, serial: 1, max_fail_percentage: 0, puppet: {}}\n"+applyWeb, "needed.yaml", applyWeb, "site.yaml", applyWeb)
	b.engine = failingOn("web1")
	rec := b.run(Request{}, "web1 failed", "web2 blocked", "web1 blocked", "web2 blocked", "web1 failed", "web2 unchanged", "web1 blocked", "web2 blocked")
	b.contains(rec.Hosts[7].Reason, "needed.yaml is required")
	b.equal(rec.Hosts[0].Action, "puppet")
}

// retrying is an engine whose step fails, and passes when it is tried again.
type retrying struct{ applying }

func (r retrying) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	return func(_ context.Context, take func(action.Step) []runner.Outcome) error {
		take(play.Step(action.Failing(errors.New("not yet"))))
		again := play.Step(r.on(play))
		again.Retries = true
		take(again)
		return nil
	}, nil
}

func TestOnlyTheLastTryOfAStepCounts(t *testing.T) {
	b := newBastion(t, "[{file: a.yaml, required: true}, b.yaml]", "a.yaml", "- {hosts: web1, puppet: {}}", "b.yaml", "- {hosts: localhost, run: 'true'}")
	b.engine = retrying{func(*action.BoundPlay, action.Session) (runner.Result, error) { return unchanged, nil }}
	rec, err := b.try(Request{})
	b.must(err)
	b.equal([]any{len(rec.Hosts), rec.Hosts[0].Superseded, string(rec.Status)}, []any{3, true, "ok"})
}

func TestADisabledBastionIsNotConfiguredAsLocalhost(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", "- {hosts: localhost, run: 'true'}\n- {hosts: localhost, puppet: {}}",
		"hosts", "gateway ansible_host=127.0.0.1 ansible_connection=local\ntunnel ansible_host=127.0.0.1 ansible_port=2222", "emergency", "tunnel")
	b.run(Request{}, "localhost changed", "localhost unchanged")
	b.write("emergency", "gateway")
	b.contains(b.run(Request{}, "localhost changed", "localhost disabled").Hosts[1].Reason, "as gateway, which is in the emergency file")
}

func TestALocalhostThatIsElsewhereIsNotTheBastion(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", "- {hosts: localhost, run: 'true'}")
	for hosts, want := range map[string]string{
		"localhost ansible_host=192.0.2.5":                     "failed",
		"localhost ansible_port=2222":                          "failed",
		"localhost bridge_jump=gw":                             "failed",
		"localhost ansible_connection=docker":                  "failed",
		"localhost ansible_port=2222 ansible_connection=local": "changed",
		"localhost ansible_host=127.0.0.1":                     "changed",
		"web1\n[all:vars]\nansible_port=2222":                  "changed",
	} {
		b.write("hosts", hosts)
		b.run(Request{}, "localhost "+want)
	}
}

func TestAKickRunsOnlyItsHostsAndReadOnlyCommands(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", pull+"- {hosts: localhost, run: 'true', read_only: true}\n- {hosts: 'web:!disabled', puppet: {}}",
		"hosts", "db\n[web]\nweb1\nweb2\n[disabled]\nweb2")
	b.run(Request{Kind: Kick, Limit: "web1"}, "localhost unchanged", "web1 unchanged")
	b.run(Request{Kind: Kick, Limit: "web2", IncludeDisabled: true}, "localhost unchanged", "web2 unchanged")
	for want, req := range map[string]Request{
		"no play runs on db":  {Limit: "db"},
		"matches no host":     {Limit: "nobody"},
		"needs literal host":  {Limit: "web*", IncludeDisabled: true},
		"--where holds for n": {Limit: "web", Where: "inventory_hostname == 'db'"},
	} {
		req.Kind = Kick
		_, err := b.try(req)
		b.contains(err, want)
	}
}

func TestOnlyRealRunsReachTheState(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", applyWeb)
	b.engine = failingOn("web2")
	b.run(Request{Noop: true}, "web1 unchanged", "web2 failed")
	state, err := record.ReadState(b.config().StateDir)
	b.must(err)
	b.equal(len(state.Hosts), 0)

	rec := b.run(Request{}, "web1 unchanged", "web2 failed")
	state, err = record.ReadState(b.config().StateDir)
	b.must(err)
	b.equal(state.LastRun.ID, rec.ID)
	b.equal(state.Hosts["web2"]["site.yaml"].Reason, "it broke")
}
