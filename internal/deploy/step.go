package deploy

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"syscall"

	"bridge/internal/action"
	"bridge/internal/journal"
	"bridge/internal/record"
	"bridge/inventory"
	"bridge/runner"
)

// step gives each host of a step its turn, and records how that ended.
func (p *playbookRun) step(ctx context.Context, play *loadedPlay, step action.Step) []runner.Outcome {
	if p.passesOver(play, step) {
		return nil
	}
	where := journal.Place{Playbook: p.book.Name, Play: step.Name, Action: play.Kind, Gathering: step.Ungated && p.Kind != Facts}
	asked := &collection{playbook: p, play: play, step: step, changed: map[*inventory.Host]func() bool{}}
	p.journal.PlayStarted(where.Playbook, where.Play, len(step.Hosts))
	records := p.records(play, step)
	p.taken = append(p.taken, records)
	choices, outcomes := p.choose(records, play, step), make([]runner.Outcome, len(step.Hosts))
	index := make(map[*inventory.Host]int, len(step.Hosts))
	end := func(o runner.Outcome) {
		if changed := p.sharing.EndTurn(o.Host); changed != nil {
			asked.changed[o.Host] = changed
		}
		outcomes[index[o.Host]] = o
		p.ended(where, play.Play, step, o, choices[index[o.Host]].Choice)
	}
	var hosts []*inventory.Host
	for i, h := range step.Hosts {
		index[h] = i
		switch {
		case choices[i].LeftAsIs():
			end(runner.Outcome{Host: h, Result: runner.Result{Status: runner.Skipped, Reason: choices[i].same}})
		case p.ListOnly && choices[i].Because != "":
			end(runner.Outcome{Host: h, Result: runner.Result{Status: runner.Skipped}})
		default:
			p.sharing.EndTurn(h) // its real turn asks again for what its rehearsal did
			hosts = append(hosts, h)
		}
	}
	if t := (&turns{p, where, play.Play, step, records}); p.Offline && !play.IsLocalCommand() {
		p.foreseeTurns(t, hosts, func(h *inventory.Host) choice { return choices[index[h]] }, end)
	} else {
		p.takeTurns(ctx, t, hosts, end)
	}
	p.journal.Order(outcomes)
	if len(asked.changed) > 0 && !step.Gathers && p.Kind.Converges() {
		p.collections = append(p.collections, asked)
	}
	return outcomes
}

// passesOver reports whether a plan has no use for a step. A plan is about code
// and files, and one that is offline or only lists hosts may log in to none.
func (p *playbookRun) passesOver(play *loadedPlay, step action.Step) bool {
	if p.Kind != Plan || play.IsLocalCommand() && play.ReadOnly {
		return false
	}
	tracked := slices.ContainsFunc(step.Hosts, func(h *inventory.Host) bool { return isTracked(step, h) })
	return (p.ListOnly || p.Offline) && step.Ungated || !p.All && !play.Applies() && !tracked
}

// takeTurns runs a step on those of its hosts that have been chosen. Its batches
// and its gate count only them.
func (p *playbookRun) takeTurns(ctx context.Context, t *turns, hosts []*inventory.Host, end func(runner.Outcome)) {
	gate := t.play.MaxFailPercentage
	if t.step.Ungated {
		gate = nil
	}
	timeout, blocked := cmp.Or(t.play.Timeout, p.book.Timeout, p.site.Timeout), cmp.Or(p.blocked, t.step.Blocked)
	rules := p.ansibleRules(t.play, t.step, len(hosts))
	outcomes, closed := runner.Run(ctx, runner.Play{
		Hosts: hosts, Action: t, Serial: t.step.Serial, Ansible: rules,
		MaxFailPercentage: gate, Timeout: timeout, Timeouts: t.step.Timeouts, Blocked: blocked,
	}, runner.Options{
		Forks: p.forks(len(hosts)), Disabled: p.disabledFor(t.play.Play), Stop: p.Stop,
		Grace:   p.client.Grace() + 2*timeout, // the wait for a dry run and the first upload come before the turn's time begins
		Started: func(h *inventory.Host) { p.journal.HostStarted(h.ID) },
		Ended:   end,
	})
	if closed != blocked {
		p.blocked = closed
	}
	if rules != nil {
		p.drop(outcomes)
	}
}

// ended records a host's outcome, and what it makes of the host's earlier ones.
func (p *playbookRun) ended(where journal.Place, play *action.Play, step action.Step, o runner.Outcome, choice record.Choice) {
	id, converged := o.Host.ID, o.Status.Converged()
	if o.Status == runner.Changed || o.Changed > 0 && !p.Noop {
		p.changedHosts[id] = true
	}
	if p.repeating && (converged || !o.Status.OK()) {
		p.supersede(where, id)
	}
	// A catalog may compile only once the host can collect, so a host that could
	// not report in advance has not failed if its apply goes well.
	gathering, failed := p.failedToReport[id]
	if failed && converged && play.Applies() && !step.Gathers {
		p.journal.Supersede(gathering, id)
		delete(p.failedToReport, id)
	}
	entry := p.journal.Ended(where, o, choice)
	switch {
	case step.Ungated && !o.Status.OK():
		p.failedToReport[id] = where
	case !step.Ungated && (!step.Gathers || !converged):
		p.noteTurn(play, o.Host, entry)
	}
}

// forks returns how many hosts may run at once. A playbook's own number is
// there for safety, so a flag can only lower it.
func (p *playbookRun) forks(hosts int) int {
	forks := cmp.Or(p.book.Forks, p.Forks, p.site.Forks)
	forks = min(forks, cmp.Or(p.Forks, forks))
	const perHost, reserved = 3, 32 // descriptors: a socket, a log and a resolver's
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return forks
	}
	most := max(1, (int(min(files.Cur, math.MaxInt32))-reserved)/perHost)
	if most < min(forks, hosts) {
		p.site.Warn(fmt.Sprintf("running %d hosts at once, not %d, because bridge may open only %d files; raise ulimit -n or LimitNOFILE", most, forks, files.Cur))
	}
	return min(forks, most)
}
