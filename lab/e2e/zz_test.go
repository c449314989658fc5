//go:build lab

package e2e

import (
	"testing"

	"bridge/lab"
)

func TestZZOrch(t *testing.T) {
	s := newSite(t, "web1")
	s.tree(`
-- salt/_runners/site.py
def boom():
    raise ValueError("no good")
-- salt/o.sls
wait:
  salt.function: [{name: cmd.run}, {tgt: web1}, {arg: ['test -e /etc/x || { touch /etc/x; false; }']}, {kwarg: {python_shell: true}}, {retry: {attempts: 2, interval: 0}}]
say:
  cmd.run: [{name: echo hi}]
nap:
  module.run: [{test.sleep: [0]}]
mine.update:
  salt.runner: [{tgt: '*'}]
cache.grains:
  salt.runner: [{tgt: 'x*'}]
{% if pillar.get('bad') %}
site.boom: salt.runner
inner: {salt.runner: [{name: state.orch}, {mods: nope}]}
slow: {cmd.run: [{name: sleep 100}]}
never: test.nop
{% endif %}
`)
	s.play("- {name: deploy, hosts: all, check: 'test -e /etc/x', orchestrate: {sls: o}}", "salt: {file_roots: [salt]}")
	t.Log(s.bridge(0, "check").output())
	t.Log(s.bridge(0, "run-all", "--noop").output())
	t.Log(s.bridge(0, "run-all").output())
	t.Log(s.bridge(0, "status").output())
	s.play("- {name: deploy, hosts: all, timeout: 15s, orchestrate: {sls: o, pillar: {bad: 1}}}", "salt: {file_roots: [salt], python: "+lab.Tools+"/salt3006/bin/python3}")
	t.Log(s.bridge(2, "run-all").output())
}
