package salt

import (
	"fmt"
	"slices"

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
)

func noPillarTop(m master.Config) string {
	return "salt.pillar_roots has no " + m.StateTop() + ", so it gives no host any pillar; add one"
}

// warnAboutRender points out where the result may differ from what was meant.
func (p *Pillars) warnAboutRender(answer *renderer.Reply, pillar *Pillar) {
	roots := p.Code.copies.pillarEnvs
	if len(roots) > 0 && find(roots.Dirs(), p.Code.Master.StateTop()) == "" {
		p.Warn(noPillarTop(p.Code.Master))
	}
	name := pillar.env.pillarenv
	if name != "" && !p.Code.hasPillarEnv(name) {
		p.Warn(fmt.Sprintf("the pillarenv %s is not an environment of salt.pillar_roots, so it gives no pillar; correct the name, or add it", name))
	}
	for _, read := range answer.Reads {
		if read.Name == "*" {
			p.Warn(read.Place + " reads all of the grains, and sees only those of salt.trusted_grains; add any others that it needs")
		}
	}
	for _, read := range p.untrustedReads(answer) {
		if slices.Contains(answer.TopFiles, read.Place) {
			p.Warn(fmt.Sprintf("%s matches on the grain %s, which is not trusted, so every host that has it fails; match on G@bridge:groups:NAME, or add it to salt.trusted_grains", read.Place, read.Name))
		}
	}
	for _, warning := range answer.Warnings {
		p.Warn(warning)
	}
}

// minionJobs are the keys of a minion's config that only a running salt-minion
// acts on, each with what to use instead.
var minionJobs = map[string]string{
	"schedule":       "make each job a playbook, a cron job or a timer, and remove it",
	"beacons":        "have your monitoring run bridge trigger, and remove it",
	"startup_states": "apply those states in a playbook, run bridge kick after a boot if they cannot wait, and remove it",
	"engines":        "run each engine as a service of its own, and remove it",
}

// warnOfMinionJobs names those of minionJobs that a minion also takes from pillar.
func (p *Pillars) warnOfMinionJobs(data *pydata.Map) {
	for _, key := range []string{"beacons", "schedule"} {
		if len(data.Child(key).Keys()) > 0 {
			p.Warn(fmt.Sprintf("pillar has the key %s, which needs a running salt-minion; %s", key, minionJobs[key]))
		}
	}
}
