package deploy

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/record/journal"
	"bridge/inventory"
	"bridge/runner"
)

// step gives each host of a step its turn, and records how that ended.
func (p *playbookRun) step(ctx context.Context, play *loadedPlay, step action.Step) []runner.Outcome {
	if p.passesOver(play, step) || play.only != "" && step.Name != play.only && step.Name != play.Name && !step.Gathers {
		return nil
	}
	where := journal.Place{Playbook: p.book.Name, Play: step.Name, Action: play.Kind, Gathering: step.Ungated && p.Kind != Facts}
	if play.undoes {
		where.Play += ", rollback"
	}
	asked := &collection{playbook: p, play: play, step: step, changed: map[*inventory.Host]func() bool{}}
	p.journal.PlayStarted(where.Playbook, where.Play, len(step.Hosts))
	p.recognise(play.Generation, step.Hosts)
	records := p.records(play, step)
	p.markTrial(play, records)
	p.taken = append(p.taken, records)
	t := &guarded{turns: &turns{p, where, play.BoundPlay, step, records, p.holdOn(play, step, records)}, loaded: play}
	choices := p.choose(records, play, step)
	index := make(map[*inventory.Host]int, len(step.Hosts))
	reword := p.forReviewers(play.Generation)
	note := func(o runner.Outcome) runner.Outcome {
		o.Reason, choices[index[o.Host]].Because = reword(o.Reason), reword(choices[index[o.Host]].Because)
		if changed := p.sharing.EndTurn(o.Host); changed != nil {
			asked.changed[o.Host] = changed
		}
		p.ended(where, play.BoundPlay, step, o, t.noteDecisions(o.Host, choices[index[o.Host]].Choice))
		return o
	}
	var outcomes []runner.Outcome // the runner keeps those of real turns, and a large fleet's are too big to hold twice
	end := func(o runner.Outcome) { outcomes = append(outcomes, note(o)) }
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
	if p.Offline && !play.IsLocalCommand() {
		p.foreseeTurns(t.turns, hosts, func(h *inventory.Host) choice { return choices[index[h]] }, end)
	} else {
		outcomes = append(p.takeTurns(ctx, t, hosts, func(o runner.Outcome) { note(o) }), outcomes...)
	}
	slices.SortFunc(outcomes, func(a, b runner.Outcome) int { return index[a.Host] - index[b.Host] })
	p.journal.Order(outcomes)
	p.noteApplied(play, step, outcomes)
	if len(asked.changed) > 0 && !step.Gathers && p.Kind.Converges() {
		p.collections = append(p.collections, asked)
	}
	return outcomes
}

// passesOver reports whether a plan skips a step. It skips those that apply neither code nor files. A plan
// that is offline, or only lists hosts, also skips the steps that gather.
func (p *playbookRun) passesOver(play *loadedPlay, step action.Step) bool {
	if p.Kind != Plan || play.IsLocalCommand() && play.ReadOnly {
		return false
	}
	tracked := slices.ContainsFunc(step.Hosts, func(h *inventory.Host) bool { return isTracked(step, h) })
	return (p.ListOnly || p.Offline) && step.Ungated || !p.All && !play.Applies() && !tracked
}

// takeTurns runs a step on those of its hosts that have been chosen. Its batches
// and its gate count only them.
func (p *playbookRun) takeTurns(ctx context.Context, t *guarded, hosts []*inventory.Host, end func(runner.Outcome)) []runner.Outcome {
	if p.BeforeTurns != nil {
		p.BeforeTurns(len(hosts))
	}
	if p.published() {
		p.turns = slices.Grow(p.turns, len(hosts))
	}
	play, opts := t.runnerPlay(hosts)
	play.Serial, play.Blocked = t.step.Serial, cmp.Or(p.blocked, t.step.Blocked)
	if !t.step.Ungated && !t.loaded.undoes {
		play.MaxFailPercentage, play.Ansible = t.play.MaxFailPercentage, p.ansibleRules(t.play, t.step, len(hosts))
		play.Review = func(batch []runner.Outcome) []runner.Outcome { return t.pause(ctx, batch) }
	}
	opts.Started, opts.Ended = func(h *inventory.Host) { p.journal.HostStarted(h.ID) }, end
	outcomes, closed := runner.Run(ctx, play, opts)
	if closed != play.Blocked {
		p.blocked = closed
	}
	if play.Ansible != nil {
		p.drop(outcomes)
	}
	return outcomes
}

// runnerPlay returns what gives some hosts their turns, with neither batches nor a gate.
func (t *guarded) runnerPlay(hosts []*inventory.Host) (runner.Play, runner.Options) {
	timeout := t.timeout(t.play)
	forks := t.forks(len(hosts))
	return runner.Play{Hosts: hosts, Action: t, Timeout: timeout, Timeouts: t.step.Timeouts}, runner.Options{
		Forks: min(forks, cmp.Or(t.step.Forks, forks)), Disabled: t.disabledFor(t.play.MatchedPlay), Stop: t.Stop,
		Grace: t.client.Grace() + 2*timeout, // the wait for a dry run and the first upload come before the turn's time begins
	}
}

// ended records a host's outcome, and marks the earlier entries that it supersedes.
func (p *playbookRun) ended(where journal.Place, play *action.BoundPlay, step action.Step, o runner.Outcome, choice record.Choice) {
	id, converged := o.Host.ID, o.Status.Converged()
	if o.Status == runner.Changed || o.Changed > 0 && !p.Noop {
		p.changedHosts[id] = true
	}
	if where.AfterPause || step.Retries || p.retaking && !step.Gathers || p.repeating && (converged || !o.Status.OK()) {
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

// timeout returns how long one host's turn in a play may take.
func (p *playbookRun) timeout(play *action.BoundPlay) time.Duration {
	return cmp.Or(play.Timeout, p.book.Timeout, p.site.Timeout)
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
