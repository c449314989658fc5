package deploy

import (
	"context"
	"slices"

	"bridge/internal/action"
	"bridge/inventory"
)

// A collection is a step in which some hosts asked for shared data.
type collection struct {
	playbook *playbookRun
	play     *action.Play
	step     action.Step
	changed  map[*inventory.Host]func() bool // of the hosts that have not been applied again
}

// settle applies a host once more if the shared data that it was given has
// changed since. That can change what others were given, so it goes on until no
// host is left, though no host has a step more than twice.
func (r *run) settle(ctx context.Context) {
	for again := true; again; {
		again = false
		for _, c := range r.collections {
			step := c.step
			step.Hosts = slices.DeleteFunc(slices.Clone(step.Hosts), func(h *inventory.Host) bool { return c.changed[h] == nil || !c.changed[h]() })
			for _, h := range step.Hosts {
				delete(c.changed, h)
			}
			if len(step.Hosts) > 0 {
				c.playbook.repeat(ctx, c.play, step)
				again = true
			}
		}
	}
}

// repeat takes a step again, in its play's batches and behind its gate.
func (p *playbookRun) repeat(ctx context.Context, play *action.Play, step action.Step) {
	if !p.repeating {
		p.blocked, p.repeating = "", true // only hosts that the gate let through come again
	}
	p.step(ctx, play, step)
	p.journal.Save()
	p.track()
}
