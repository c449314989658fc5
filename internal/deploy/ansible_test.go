package deploy

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/runner"
)

// The hosts that get a turn are those that got one from ansible-playbook 2.14,
// except where a case says otherwise.
func TestFailuresInAnsiblePlays(t *testing.T) {
	const fatal = "[defaults]\nany_errors_fatal = True"
	role := func(hosts, keys string) string { return "- {hosts: '" + hosts + "', roles: [puppet], " + keys + "}\n" }
	all := role("all", "")
	for name, c := range map[string]struct{ plays, config, failing, want string }{
		"a failed canary":           {role("web", "serial: 1") + all, "", "w1", "w1"},
		"a failed batch":            {role("web", "serial: 2, max_fail_percentage: 100") + all, "", "w1 w2", "w1 w2"},
		"a play that wholly fails":  {role("d1", "") + all, "", "d1", "d1"},
		"a failed host is dropped":  {role("web", "serial: 2") + all, "", "w1", "w1 w2 w3 w4 w5 w6 w2 w3 w4 w5 w6 d1"},
		"it keeps its place":        {role("w1,w2", "") + role("web", "serial: 2"), "", "w1 w3 w4", "w1 w2 w2 w3 w4"},
		"it closes no later gate":   {role("w1,w2", "") + role("web", "serial: 1, max_fail_percentage: 0"), "", "w1", "w1 w2 w2 w3 w4 w5 w6"},
		"the gate is per batch":     {role("web", "serial: 2, max_fail_percentage: 30") + all, "", "w5", "w1 w2 w3 w4 w5 w6"},
		"a share at the limit":      {role("web", "serial: 2, max_fail_percentage: 50"), "", "w1 w3", "w1 w2 w3 w4 w5 w6"},
		"no serial is one batch":    {role("web", "max_fail_percentage: 30") + role("d1", ""), "", "w1", "w1 w2 w3 w4 w5 w6 d1"},
		"any_errors_fatal":          {role("web", "serial: 2") + all, fatal, "w1", "w1 w2"},
		"fatal without serial":      {role("w1,w2", "") + all, fatal, "w1", "w1 w2"},
		"free ignores fatal":        {role("web", "serial: 2, strategy: free"), fatal, "w1", "w1 w2 w3 w4 w5 w6"},
		"a failed git task":         {"- {hosts: localhost, tasks: [{git: repo=missing clone=no, register: r}]}\n" + all, "", "", ""},
		"sooner than Ansible":       {role("web", "max_fail_percentage: 0") + all, "", "w1", "w1"},
		"bridge's own form goes on": {"- {hosts: 'w1,w2', serial: 1, puppet: {}}\n" + role("w1", ""), fatal, "w1", "w1 w2 w1"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBastion(t, "[site.yaml]", "site.yaml", c.plays, "ansible.cfg", c.config, "hosts", "[web]\nw[1:6]\n[db]\nd1")
			var tried []string
			b.engine = applying(func(_ *action.BoundPlay, s action.Session) (runner.Result, error) {
				tried = append(tried, s.Host().ID)
				if slices.Contains(strings.Fields(c.failing), s.Host().ID) {
					return runner.Result{}, errors.New("it broke")
				}
				return unchanged, nil
			})
			_, err := b.try(Request{})
			b.must(err)
			b.equal(strings.Join(tried, " "), c.want)
		})
	}
}

func TestTheNextAnsiblePlaybookStartsAfresh(t *testing.T) {
	const canary = "- {hosts: web, serial: 1, roles: [puppet]}"
	b := newBastion(t, "[a.yaml, b.yaml]", "a.yaml", canary, "b.yaml", canary)
	b.engine = failingOn("web1")
	b.contains(b.run(Request{}, "web1 failed", "web2 blocked", "web1 failed", "web2 blocked").Hosts[1].Reason, "a whole batch failed")
}
