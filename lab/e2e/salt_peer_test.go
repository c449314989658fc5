//go:build lab

package e2e

import (
	"testing"

	"bridge/runner"
)

func TestSaltPeerCallsSpareDisabledHostsAndDryRuns(t *testing.T) {
	s := newSite(t, "a", "off")
	s.play("- {hosts: all, salt: {states: [site]}}", "forks: 1\nsalt: {file_roots: [salt], master_config: master, peer: true}")
	s.tree(`
-- master
peer: {a: ['.*']}
-- salt/site.sls
/etc/answers: {file.managed: [{source: "salt://answers.j2"}, {template: jinja}]}
-- salt/answers.j2
{{ salt['publish.publish']('*', 'file.write', ['/etc/called', 'an-argument']) | list | json }}`)
	s.bridge(0, "disable", "off", "--reason", "test")

	dry := s.bridge(0, "run-all", "--noop", "--json").statuses("a would-change", "off disabled")
	contains(t, dry[0].Resources[0].Message, "it asks another host")
	equal(t, s.exists("a", "/etc/called"), false)

	// The host calls itself, while its apply holds its lock and the only fork.
	applied := s.bridge(0, "run-all", "--json").statuses("a changed", "off disabled")
	equal(t, s.on("a", "cat /etc/answers /etc/called"), "[\"a\"]\nan-argument")
	contains(t, applied[0].Warnings[0], "publish of file.write has no answer from off (disabled")
	equal(t, s.Host("off").Connections(), 0)
	equal(t, s.shell("grep -rl an-argument state/inputs || true"), "")
	equal(t, s.bridge(0, "plan", "--json").record().Hosts[0].Status, runner.WouldChange) // Its peers' answers may have changed.
}
