package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"bridge/internal/action"
	shell "bridge/internal/action/run"
	"bridge/internal/site"
	"bridge/runner"
)

// A machine's file that a later version wrote keeps bridge from recognising the machine.
const unknownMachine = `{"format": 99}`

func (b *bastion) ask(host string, includeDisabled bool, asker applying) (runner.Result, error) {
	gen, err := site.Open(b.t.Context(), b.config(), site.Options{IncludeDisabled: includeDisabled, Warn: b.warn})
	b.must(err)
	defer gen.Close()
	books, err := site.ConfiguredPlaybooks(b.config())
	b.must(err)
	return Ask(b.t.Context(), gen, Question{
		Host: gen.Fleet.Host(host), Playbooks: books, Kind: "puppet", Asker: asker, IncludeDisabled: includeDisabled,
		Engines: action.Engines{"run": shell.Engine{}},
	})
}

func TestAQuestionIsNoRun(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "hosts", "web\noff\nspare\nodd", "emergency", "[disabled]\noff", "state/machines/hosts/odd.json", unknownMachine,
		"secrets/common.yaml", "password: correct-horse-battery")
	b.write("site.yaml", `
- {hosts: localhost, run: echo seven, read_only: true, register: n}
- {hosts: localhost, run: touch `+b.dir+`/ran}
- {name: first, hosts: "web:off:odd", puppet: {}}
- {name: second, hosts: web, puppet: {}}`)
	var asked []string
	asker := func(play *action.BoundPlay, s action.Session) (runner.Result, error) {
		asked = append(asked, fmt.Sprint(s.Host().ID, " ", play.Name, " ", play.Registered["n"]))
		fmt.Fprintln(s.Log(), "tried correct-horse-battery")
		return runner.Result{}, errors.New("correct-horse-battery is wrong")
	}

	result, err := b.ask("web", false, asker)
	b.must(err)
	b.equal(result, runner.Result{Status: runner.Failed, Reason: "******** is wrong", LastLines: "tried ********\n"})
	result, _ = b.ask("off", false, asker)
	b.equal(result.Status, runner.Disabled)
	_, _ = b.ask("off", true, asker)
	result, _ = b.ask("odd", false, asker)
	b.contains(result.Reason, "has format 99")
	_, err = b.ask("spare", false, asker)
	b.equal(errors.Is(err, ErrNoPlay), true)
	b.equal(asked, []string{"web first seven", "off first seven"})

	for _, left := range []string{"ran", "logs/runs"} {
		if _, err := os.Stat(b.dir + "/" + left); err == nil {
			t.Errorf("a question has left %s", left)
		}
	}
}

func TestAVisitIsOnlyToAKnownMachine(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", "- {hosts: caller, puppet: {}}", "hosts", "caller\nknown\nodd", "state/machines/hosts/odd.json", unknownMachine)
	statuses := map[string]runner.Status{}
	b.engine = applying(func(play *action.BoundPlay, _ action.Session) (runner.Result, error) {
		for _, id := range []string{"known", "odd"} {
			called := action.Func(func(context.Context, action.Session) (runner.Result, error) { return unchanged, nil })
			statuses[id] = play.Visit(t.Context(), play.Generation.Fleet.Host(id), time.Minute, called).Status
		}
		return unchanged, nil
	})
	b.run(Request{}, "caller unchanged")
	b.equal(statuses, map[string]runner.Status{"known": runner.Unchanged, "odd": runner.Failed})
}

func TestAQuestionIsRefusedAsARunWouldBe(t *testing.T) {
	own, _ := os.Hostname()
	b := newBastion(t, "[plays/site.yaml]", "plays/site.yaml", "- {hosts: localhost, puppet: {}}\n- {hosts: web, roles: [puppet]}",
		"hosts", "web\nbastion ansible_connection=local ansible_host="+own, "emergency", "[disabled]\nbastion", "plays/host_vars/web", "ansible_host: 192.0.2.1")
	result, _ := b.ask("localhost", false, b.engine.(applying))
	b.equal(result.Status, runner.Disabled)
	_, err := b.ask("web", false, b.engine.(applying))
	b.contains(err, "ansible_host, in")
}

// An engine keeps a host's last catalog under the play's ID.
func TestAQuestionGivesAPlayTheIDThatARunDoes(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", "- {name: same, hosts: web1, puppet: {}}\n- {name: same, hosts: web2, puppet: {}}")
	var ids []string
	note := applying(func(play *action.BoundPlay, _ action.Session) (runner.Result, error) {
		ids = append(ids, play.ID)
		return unchanged, nil
	})
	b.engine = note
	b.run(Request{}, "web1 unchanged", "web2 unchanged")
	_, err := b.ask("web2", false, note)
	b.must(err)
	b.equal(ids, []string{ids[0], ids[1], ids[1]})
}
