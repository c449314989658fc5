// Package orchestration plans and runs the steps of an orchestrate play, of which there
// are two kinds. A play of formulas has a step for each role, in the order that their
// meta/salt.yml files give. A play with an orchestration file has Salt run that file on
// the bastion, and takes a step for each job that a master would have published.
package orchestration

import (
	"context"
	"errors"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/mine"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A Play is an orchestrate play, with what it is planned from. The state tree must have
// been copied for the renderer.
type Play struct {
	*action.BoundPlay
	Pillars *pillar.Pillars
	Minions *mine.Cache
}

// Actions make the actions of a play's steps.
type Actions interface {
	// AskGrains returns a step that fetches the trusted grains of some hosts.
	AskGrains(name string, hosts []*inventory.Host) action.Step
	// ApplyState returns the action that applies one state file. made has, by host ID,
	// the pillars that it need not make again.
	ApplyState(sls string, made map[string]*pillar.Pillar) action.Action
	// Call returns the action that runs a function.
	Call(f *host.Function) action.Action
}

// A takeStep runs one of a play's steps, and returns its hosts' outcomes.
type takeStep = func(action.Step) []runner.Outcome

func (p *Play) options() *playbooks.Orchestrate { return p.Action.(*playbooks.Orchestrate) }

// Check plans the play without touching a host, and returns what would stop it.
func (p *Play) Check(ctx context.Context) error {
	if p.options().SLS == "" {
		return p.checkFormulas(ctx)
	}
	if _, err := p.checkedFile(ctx); !errors.Is(err, errReadLater) {
		return err
	}
	return nil
}

// Describe returns a line for each step, in the order in which they would run.
func (p *Play) Describe(ctx context.Context) ([]string, error) {
	if p.options().SLS == "" {
		return p.describeFormulas(ctx)
	}
	return p.describeFile(ctx)
}

// Load returns the play's steps. The actions must use the same Sharing.
func (p *Play) Load(ctx context.Context, actions Actions, sharing *mine.Sharing) (action.Steps, error) {
	if p.options().SLS == "" {
		return func(ctx context.Context, take takeStep) error {
			r := &formulasRun{Play: p, actions: actions, take: sharing.Gathering(ctx, take), left: leftOut{}, reusable: map[string]*pillar.Pillar{}}
			return r.run(ctx)
		}, nil
	}
	sharing.NeverRepeat = true
	return func(ctx context.Context, take takeStep) error {
		r := &fileRun{Play: p, actions: actions, sharing: sharing, take: sharing.Gathering(ctx, take), files: map[string]*fileStep{}, progress: map[string]*progress{}}
		return r.run(ctx)
	}, p.Check(ctx)
}

// readBatch reads the batch of a step.
func readBatch(value any) ([]playbooks.Batch, error) {
	batch := make([]playbooks.Batch, 1)
	return batch, batch[0].UnmarshalText([]byte(pydata.Text(value)))
}

// describeLimits describes a step's batch and what it requires.
func describeLimits(batch []playbooks.Batch, requires []string) (details []string) {
	for _, b := range batch {
		size := pydata.Text(b.Size)
		if b.Percent {
			size += "%"
		}
		details = append(details, "batch "+size)
	}
	if len(requires) > 0 {
		details = append(details, "requires "+strings.Join(requires, " and "))
	}
	return details
}
