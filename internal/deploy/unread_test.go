package deploy

import (
	"testing"

	"bridge/internal/action"
	"bridge/runner"
)

func TestALoginThatArrivesDuringARunIsFound(t *testing.T) {
	b := newBastion(t, "[plays/site.yaml]", "plays/host_vars/.keep", "", "plays/site.yaml",
		"- {hosts: web2, roles: [puppet]}\n- {hosts: localhost, run: 'echo ansible_port: 2222 >plays/host_vars/web1'}\n- {hosts: web1, roles: [puppet]}")
	b.contains(b.run(Request{}, "web2 unchanged", "localhost changed").Errors, "ansible_port, in")
}

func TestEditsOfAnsiblesFilesDoNotReachAPlaybookUnderWay(t *testing.T) {
	const play = "- {hosts: web, roles: [puppet]}\n"
	b := newBastion(t, "[plays/site.yaml]", "plays/site.yaml", "- {hosts: web1, roles: [puppet]}\n"+play+play, "plays/host_vars/web2", "v: old", "ansible.cfg", "")
	b.engine = applying(func(play *action.BoundPlay, s action.Session) (runner.Result, error) {
		b.write("ansible.cfg", "[defaults]\nany_errors_fatal = yes", "plays/host_vars/web2", "v: new")
		if play.Vars(s.Host())("v") == "old" {
			return runner.Result{Status: runner.Failed}, nil
		}
		return unchanged, nil
	})
	b.run(Request{}, "web1 unchanged", "web1 unchanged", "web2 failed", "web1 unchanged", "web2 blocked")
}
