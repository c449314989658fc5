package deploy

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"syscall"

	"bridge/internal/action"
	"bridge/internal/journal"
	"bridge/inventory"
	"bridge/runner"
)

// step gives each host of a step its turn, and records how that ended.
func (p *playbookRun) step(ctx context.Context, play *action.Play, step action.Step) []runner.Outcome {
	where := journal.Place{Playbook: p.book.Name, Play: step.Name, Action: play.Kind}
	asked := &collection{playbook: p, play: play, step: step, changed: map[*inventory.Host]func() bool{}}
	gate := play.MaxFailPercentage
	if step.Ungated {
		gate = nil
	}
	p.journal.PlayStarted(where.Playbook, where.Play, len(step.Hosts))
	timeout, blocked := cmp.Or(play.Timeout, p.book.Timeout, p.site.Timeout), cmp.Or(p.blocked, step.Blocked)
	outcomes, closed := runner.Run(ctx, runner.Play{
		Hosts: step.Hosts, Action: &turns{p.run, where, play, step}, Serial: step.Serial,
		MaxFailPercentage: gate, Timeout: timeout, Timeouts: step.Timeouts, Blocked: blocked,
	}, runner.Options{
		Forks: p.forks(len(step.Hosts)), Disabled: p.disabled, Stop: p.Stop,
		Grace:   p.client.Grace() + timeout, // the first upload comes before the turn's time begins
		Started: func(h *inventory.Host) { p.journal.HostStarted(h.ID) },
		Ended: func(o runner.Outcome) {
			if changed := p.sharing.EndTurn(o.Host); changed != nil {
				asked.changed[o.Host] = changed
			}
			p.ended(where, play, step, o)
		},
	})
	p.journal.Order(outcomes)
	if len(asked.changed) > 0 && !step.Gathers && p.Kind.Converges() {
		p.collections = append(p.collections, asked)
	}
	if closed != blocked {
		p.blocked = closed
	}
	return outcomes
}

// ended records a host's outcome, and what it makes of the host's earlier ones.
func (p *playbookRun) ended(where journal.Place, play *action.Play, step action.Step, o runner.Outcome) {
	id, converged := o.Host.ID, o.Status.Converged()
	if p.repeating && (converged || !o.Status.OK()) {
		p.supersede(where, id)
	}
	// A catalog may compile only once the host can collect, so a host that could
	// not report in advance has not failed if its apply goes well.
	if gathering, failed := p.failedToReport[id]; failed && converged && play.Applies() && !step.Gathers {
		p.journal.Supersede(gathering, id)
		delete(p.failedToReport, id)
	}
	entry := p.journal.Ended(where, o)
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
