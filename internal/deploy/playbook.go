package deploy

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"syscall"

	"bridge/internal/action"
	"bridge/internal/action/puppet"
	"bridge/internal/bundle"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/runner"
)

// A playbookRun is one playbook's part of a run.
type playbookRun struct {
	*run
	book      Book
	blocked   string // why no more hosts may start
	ok        bool
	snapshots map[string]*bundle.Snapshot
	layout    *puppet.Layout // of the snapshot called puppet
}

// playbook runs one book, and reports whether all went well. If blocked is set,
// its hosts are only recorded.
func (r *run) playbook(ctx context.Context, book Book, reload bool, blocked string) bool {
	p := &playbookRun{run: r, book: book, blocked: blocked, ok: true, snapshots: map[string]*bundle.Snapshot{}}
	r.journal.PlaybookStarted(book.Name)
	if err := p.plays(ctx, reload); err != nil {
		r.journal.fail(fmt.Errorf("%s did not run: %w", book.Name, err))
		p.ok = false
	}
	for _, snapshot := range p.snapshots {
		snapshot.Close()
	}
	r.journal.PlaybookEnded(book.Name, p.ok)
	return p.ok
}

func (p *playbookRun) plays(ctx context.Context, reload bool) error {
	if reload {
		fleet, err := p.site.Fleet.Reload()
		if err != nil {
			return err
		}
		p.site.Fleet = fleet
		if err := p.writeGroups(); err != nil {
			p.journal.fail(err)
		}
	}
	plan, err := p.site.Plan(p.book)
	if err != nil {
		return err
	}
	var limited map[string]bool
	if p.Limit != "" {
		if limited, err = p.site.Limited(p.Limit); err != nil {
			return err
		}
	}
	for _, play := range plan {
		if hosts := p.narrow(play, limited); len(hosts) > 0 {
			p.play(ctx, play, hosts)
		}
	}
	return nil
}

func (p *playbookRun) play(ctx context.Context, play Planned, hosts []*inventory.Host) {
	whole := step{name: play.Name, hosts: hosts, serial: play.Serial}
	steps := []step{whole}
	if p.blocked == "" && !p.stopped() {
		var err error
		if steps, err = p.steps(ctx, play, whole); err != nil {
			whole.action = failing{err}
			steps = []step{whole}
		}
	}
	failed := map[string]bool{}
	for _, s := range steps {
		blocked := p.blocked
		for _, required := range s.requires {
			if failed[required] {
				blocked = cmp.Or(blocked, "it requires "+required+", which did not converge")
			}
		}
		outcomes, closed := p.step(ctx, play, s, blocked)
		if closed != blocked {
			p.blocked = closed
		}
		failed[s.name] = blocked != ""
		for _, o := range outcomes {
			if !o.Status.OK() {
				failed[s.name], p.ok = true, false
			}
		}
	}
	p.journal.save()
}

func (p *playbookRun) step(ctx context.Context, play Planned, s step, blocked string) ([]runner.Outcome, string) {
	where := place{playbook: p.book.Name, play: s.name, action: actionName(play.Action)}
	p.journal.PlayStarted(where.playbook, where.play, len(s.hosts))
	timeout := cmp.Or(play.Timeout, p.book.Timeout, p.site.Timeout)
	grace := p.client.Grace() + 2*timeout // the upload and the check each have a timeout of their own
	first := p.journal.hosts()
	outcomes, closed := runner.Run(ctx, runner.Play{
		Hosts: s.hosts, Action: p.overSSH(where, s.action, play.Check), Serial: s.serial,
		MaxFailPercentage: play.MaxFailPercentage, Timeout: timeout, Blocked: blocked,
	}, runner.Options{
		Forks: p.forks(len(s.hosts)), Grace: grace, Disabled: p.disabled, Stop: p.Stop,
		Started: func(h *inventory.Host) { p.journal.HostStarted(h.ID) },
		Ended:   func(o runner.Outcome) { p.journal.ended(where, o) },
	})
	p.journal.order(first, s.hosts)
	return outcomes, closed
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

func (p *playbookRun) settings() action.Settings {
	return action.Settings{Noop: p.Noop, Diff: p.Diff, Registered: p.registered}
}

// snapshot returns an engine's code. It is taken when the playbook first needs
// it, and is the same for the rest of the playbook.
func (p *playbookRun) snapshot(name string, sources []bundle.Source) (*bundle.Snapshot, error) {
	if p.snapshots[name] == nil {
		private, err := p.site.private()
		if err != nil {
			return nil, err
		}
		snapshot, err := bundle.Take(bundle.Options{Name: name, Sources: sources, Private: private, Cache: filepath.Join(p.site.StateDir, "code")})
		if err != nil {
			return nil, fmt.Errorf("cannot snapshot the code on the bastion: %w", err)
		}
		p.snapshots[name] = snapshot
	}
	return p.snapshots[name], nil
}

// failing is the action of a play that could not be prepared. It touches no host.
type failing struct{ err error }

func (f failing) Apply(context.Context, *remote.Session) (runner.Result, error) {
	return runner.Result{}, f.err
}
