package deploy

import (
	"bridge/internal/action"
	"bridge/runner"
)

// ansibleRules returns how failures count in a step, which gives a number of hosts
// a turn. It returns nil unless the play is in Ansible's form.
func (p *playbookRun) ansibleRules(play *action.BoundPlay, step action.Step, turns int) *runner.AnsibleRules {
	if play.Ansible == nil || step.Ungated {
		return nil
	}
	fatal, _ := play.Generation.StopsAtFailure(play.MatchedPlay) // loading the play has reported an error
	rules := &runner.AnsibleRules{AnyErrorsFatal: fatal, Spared: len(play.Targets) - turns}
	if !p.repeating { // only the hosts that had a turn are repeated
		rules.Dropped = p.dropped
	}
	return rules
}

// drop keeps the hosts that failed a play in Ansible's form out of the playbook's later ones.
func (p *playbookRun) drop(outcomes []runner.Outcome) {
	for _, o := range outcomes {
		if !o.Status.OK() && o.Status != runner.Blocked {
			p.dropped[o.Host.ID] = true
		}
	}
}
