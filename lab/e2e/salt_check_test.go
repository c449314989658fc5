//go:build lab

package e2e

import "testing"

func TestSaltCheckTriesPillar(t *testing.T) {
	s := newSite(t)
	s.write("hosts", "web1\nweb2\ndb\nnew\nfine\nodd\noff\n")
	s.write("emergency", "[disabled]\noff\n")
	s.play("- {hosts: localhost, run: git pull}\n- {hosts: all, salt: {}}", "salt: {file_roots: [salt, pill], pillar_roots: [pillar], master_config: master}")
	s.write("master", "rest_cherrypy: {port: 8000}\nextension_modules: "+s.path("ext")[1:]+"\next_pillar: [{own: {}}]\n")
	contains(t, s.bridge(0, "check").output(), "fetches it: "+s.path("salt")+" is not a folder")

	s.shell("mkdir pill") // empty, and the start of the name of a folder that has faults
	s.tree(`
-- salt/top.sls
base: {}
-- pillar/top.sls
base: {'web*': [web], 'L@db,off': [db], new: [os], fine: [rack]}
-- pillar/web.sls
os: {{ grains.get('os') }}
jobs: {{ salt['saltutil.runner']('jobs.active') }}
-- pillar/db.sls
password: [marked: :
-- pillar/os.sls
os: {{ grains.os }}
-- pillar/rack.sls
rack: {{ grains.get('rack') }}`)
	contains(t, s.bridge(1, "check").output(), "web1, web2, db, new, fine, odd: pillar: Salt on the bastion cannot load the ext_pillar own", "1 error,")

	s.write("ext/pillar/own.py", "def ext_pillar(minion_id, pillar):\n    return {}['marked'] if minion_id == 'odd' else {}\n")
	found := s.bridge(1, "check").output()
	contains(t, found, "master:1: bridge does not honour the master's rest_cherrypy; salt-api ends",
		"web1, web2: pillar: "+s.path("pillar/web.sls")+":2: the runner jobs.active", ": db: pillar: "+s.path("pillar/db.sls")+":1: invalid YAML",
		"new: tried without its grains", "each host that has one: rack ("+s.path("pillar/rack.sls")+":1)",
		"odd: pillar: the ext_pillar own raised KeyError at "+s.path("ext/pillar/own.py")+":2", "3 errors,")
	omits(t, found, "marked")
}
