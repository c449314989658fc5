package pillar

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/inventory"
)

// warnAboutRender points out where the result may differ from what was meant.
func (p *Pillars) warnAboutRender(answer *renderer.Reply, pillar *Pillar) {
	p.Code.WarnOfMissingPillarTop()
	name := pillar.env.pillarenv
	if name != "" && !p.Code.HasPillarEnv(name) {
		p.warn(fmt.Sprintf("the pillarenv %s is not an environment of salt.pillar_roots, so it gives no pillar; correct the name, or add it", name))
	}
	for _, read := range answer.Reads {
		if read.Name == "*" {
			p.warn(read.Place + " reads all of the grains, and sees only those of salt.trusted_grains; add any others that it needs")
		}
	}
	for _, read := range p.untrustedReads(answer) {
		if slices.Contains(answer.TopFiles, read.Place) {
			p.warn(fmt.Sprintf("%s matches on the grain %s, which is not trusted, so every host that has it fails; match on G@bridge:groups:NAME, or add it to salt.trusted_grains", read.Place, read.Name))
		}
	}
	for _, warning := range answer.Warnings {
		p.warn(warning)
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
			p.warn(fmt.Sprintf("pillar has the key %s, which needs a running salt-minion; %s", key, minionJobs[key]))
		}
	}
}

// warnOfOwnSettings names a host's settings that worked differently under a master.
func (p *Pillars) warnOfOwnSettings(h *inventory.Host, m *host.Config) {
	warn := func(format string, args ...any) { p.warn(h.ID + " " + fmt.Sprintf(format, args...)) }
	id := pydata.Text(m.Settings["id"])
	if id != "" && id != h.Name {
		warn("has the minion id %.100s, but top files, pillar and the mine now know it as %s; give it the old id as its name in the inventory, or remove /etc/salt/minion_id and the id setting from the host", id, h.Name)
	}
	saltenv := pydata.Text(m.Settings["saltenv"])
	if saltenv != "" && h.Var("saltenv") == "" && p.Code.Find(saltenv, "_grains") != p.Code.Find("base", "_grains") {
		warn("has saltenv: %.100[1]s in its minion config, and starts with the _grains of base; add saltenv=%.100[1]s to its variables in the inventory", saltenv)
	}
	if m.Settings["own_cloud_grain"] != nil && !slices.Contains(p.Code.TrustedGrains, "cloud") && p.mentionsCloud() {
		warn("sets its own cloud grain, but pillar is given the inventory's cloud instead; if pillar should see the host's, add cloud to salt.trusted_grains")
	}
	if m.Settings["pass_to_ext_pillars"] != nil && p.Code.HasExtPillar() {
		warn("has pass_to_ext_pillars in its minion config, and the master's ext_pillar is not given those values; make them trusted grains, and remove the setting")
	}
	for _, key := range slices.Sorted(maps.Keys(minionJobs)) {
		if m.Settings[key] != nil {
			warn("has the key %s in its minion config, which needs a running salt-minion; %s", key, minionJobs[key])
		}
	}
	if p.Code.Master.Found || m.Settings["file_client"] == "local" {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(master.RenderSettings)) {
		own, isSet := m.Settings[key]
		if isSet && !reflect.DeepEqual(own, master.RenderSettings[key]) {
			warn("sets %s in its minion config, which applies here and which a master would replace; name the master's config in salt.master_config", key)
		}
	}
}
