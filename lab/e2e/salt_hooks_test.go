//go:build lab

package e2e

import (
	"os"
	"testing"

	"bridge/lab"
)

func TestSaltHookWithoutATargetFailsTheHost(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, salt: {}}", "salt: {file_roots: [salt]}")
	s.tree(`
-- salt/top.sls
base: {'*': [site]}
-- salt/site.sls
/etc/touched: file.touch
-- pillar/top.sls
base: {}
-- python
#!` + lab.Tools + `/salt/bin/python3
import sys, salt.pillar, salt.utils.entrypoints
del salt.pillar.compile_template
del salt.utils.entrypoints.iter_entry_points  # its hook only saves time
exec(sys.argv[2])`)

	// The callers are renamed too, so Salt itself still works. The four hooks are in
	// a module, the pillar, the executor and a grain, which Salt loads in different ways.
	s.on("a", "cd "+lab.Tools+`/salt/lib/python3*/site-packages/salt &&
		sed -i -E 's/\b(_mine_store|_master_tops|verify_high)\b/&_2/g' modules/mine.py modules/state.py state.py &&
		sed -i 's/^import fnmatch$/& as patterns/; s/\bfnmatch\./patterns./g' state.py`)
	const version, remedy = "bridge cannot work with Salt 3008.", "; upgrade bridge, or install another version of Salt on "
	contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, version,
		", which has no salt.modules.mine._mine_store or salt.state.BaseHighState._master_tops"+
			" or salt.state.State.verify_high or salt.state.fnmatch"+remedy+"the host")
	equal(t, s.exists("a", "/etc/touched"), false)

	must(t, os.Chmod(s.path("python"), 0o755))
	s.configure("salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: [], python: ./python}")
	contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, version,
		", which has no salt.pillar.compile_template"+remedy+"the bastion")
	equal(t, s.exists("a", "/etc/touched"), false)
}
