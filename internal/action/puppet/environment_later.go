package puppet

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"bridge/internal/code/checkout"
	"bridge/internal/record/facts"
)

// expectedEnvironments returns those of names that are read before the play starts. That is
// all of them, unless an operator chose so few hosts that most would be read for nothing.
func (a *Action) expectedEnvironments(names []string) (expected []string) {
	if !a.play.Limited || len(a.play.Targets) >= len(names) {
		return names
	}
	a.askAhead(a.play.Targets)
	for _, h := range a.play.Targets {
		if !a.play.Live(h) {
			continue
		}
		n, err := a.describe(h)
		if err != nil {
			continue // its turn reports it
		}
		if own := a.gen.Reports.Get(facts.Puppet, h.ID).Environment; n.chooser == "" && own != nil {
			n.environment = cmp.Or(*own, n.environment)
		}
		expected = append(expected, n.environment)
	}
	return expected
}

func (a *Action) loadEnvironment(ctx context.Context, read environmentReader, name string, now bool) (loaded loadedEnvironment) {
	if now {
		loaded.environment, loaded.err = read(ctx, a.gen, name, a.master)
	} else if loaded.environment, loaded.err = liveEnvironment(ctx, a.gen, name, a.master); loaded.err == nil {
		dir := loaded.Dir
		loaded.later = sync.OnceValues(func() (*environment, error) { return a.readLater(ctx, read, name, dir) })
	}
	return loaded
}

// readLater reads an environment in a host's turn, when the run no longer watches its checkout.
func (a *Action) readLater(ctx context.Context, read environmentReader, name, dir string) (*environment, error) {
	watch, err := checkout.Begin(ctx, []string{dir})
	if err != nil {
		return nil, err
	}
	e, readErr := read(ctx, a.gen, name, a.master)
	moved, err := watch.Moved(ctx)
	if moved != "" {
		err = fmt.Errorf("%s changed while bridge read it, so it might mix two commits; run again", moved)
	}
	return e, cmp.Or(err, readErr)
}
