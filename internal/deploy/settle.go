package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"bridge/internal/action"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// A collection is a step in which some hosts asked for shared data.
type collection struct {
	playbook *playbookRun
	play     *loadedPlay
	step     action.Step
	// changed reports whether a host's data has changed since it asked. A host is
	// removed once it has been applied again.
	changed map[*inventory.Host]func() bool
}

// outdated returns the hosts whose shared data has changed since they asked.
func (c *collection) outdated() []*inventory.Host {
	return slices.DeleteFunc(slices.Clone(c.step.Hosts), func(h *inventory.Host) bool { return c.changed[h] == nil || !c.changed[h]() })
}

// forgetCollections drops what a play's targets asked for in its earlier steps, so that settling does not
// apply them again for that.
func (r *run) forgetCollections(play *loadedPlay) {
	again := site.IDSet(play.Targets)
	for _, c := range r.collections {
		maps.DeleteFunc(c.changed, func(h *inventory.Host, _ func() bool) bool { return c.play.ID == play.ID && again[h.ID] })
	}
}

// settle applies a host once more if the shared data that it was given has changed
// since. That can change what other hosts were given, so it goes on until none is
// left. No host takes a step more than twice: a warning names those that would need to.
func (r *run) settle(ctx context.Context) {
	first := slices.Clone(r.collections)
	for again := true; again; {
		again = false
		for _, c := range first {
			step := c.step
			step.Hosts = c.outdated()
			for _, h := range step.Hosts {
				delete(c.changed, h)
			}
			if len(step.Hosts) > 0 {
				c.playbook.repeat(ctx, c.play, step)
				again = true
			}
		}
	}
	for _, c := range r.collections[len(first):] {
		if ids := site.IDs(c.outdated()); len(ids) > 0 {
			r.site.Warn(fmt.Sprintf("the shared data that %s collected changed again after a second apply, so the next run will bring the change; "+
				"if this happens in every run, look for an export or a mine entry that differs each time, such as one that holds the date", plain.Some(ids)))
		}
	}
}

// repeat takes a step again, in its play's batches and behind its gate. A host that has
// had a turn from a later generation takes it from that one, so that it never goes backwards.
func (p *playbookRun) repeat(ctx context.Context, play *loadedPlay, step action.Step) {
	if !p.repeating {
		// A gate that closed earlier does not block this, since only the hosts that it let through are repeated.
		p.blocked, p.repeating = "", true
	}
	for _, gen := range p.open {
		part := step
		part.Hosts = slices.DeleteFunc(slices.Clone(step.Hosts), func(h *inventory.Host) bool { return cmp.Or(p.newest[h.ID], play.Generation) != gen })
		if len(part.Hosts) == 0 {
			continue
		}
		same, targets := *play, *play.BoundPlay
		targets.Targets = part.Hosts
		same.BoundPlay, same.steps, same.only, same.repinned = &targets, part.Only(), step.Name, map[*inventory.Host]bool{}
		if gen != play.Generation || p.hasNewPins(&same) {
			p.take(ctx, p.reload(&same, gen, part.Hosts))
		} else {
			p.take(ctx, &same)
		}
	}
	p.track()
}
