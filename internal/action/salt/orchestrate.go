package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bridge/internal/action"
	"bridge/internal/text/plain"
	"bridge/playbooks"
)

// OrchestrateEngine carries out orchestrate plays.
type OrchestrateEngine struct{}

func formulas(play *action.BoundPlay) []string { return play.Action.(*playbooks.Orchestrate).Formulas }

// runsFile reports whether a play names an orchestration file instead of formulas.
func runsFile(play *action.BoundPlay) bool { return play.Action.(*playbooks.Orchestrate).SLS != "" }

// openFormulas is like OpenPillars, for a caller that renders formulas' own files too.
func openFormulas(play *action.BoundPlay) (*Pillars, error) {
	pillars, err := OpenPillars(play.Generation)
	if err != nil {
		return nil, err
	}
	return pillars, pillars.Code.copies.addFormulas()
}

// Check plans the play. Most formulas give their steps without any pillar, so
// hosts' pillar is made only if that plan lacks a required step.
func (OrchestrateEngine) Check(ctx context.Context, play *action.BoundPlay, codeIsFinal bool) error {
	err := (Engine{}).Check(ctx, play, codeIsFinal)
	if err != nil || !codeIsFinal {
		return err
	}
	if runsFile(play) {
		if _, err := checkedFile(ctx, play); !errors.Is(err, errReadLater) {
			return err
		}
		return nil
	}
	pillars, err := openFormulas(play)
	if err != nil {
		return err
	}
	if _, err := pillars.Plan(ctx, formulas(play), nil); !errors.Is(err, errUnknownStep) {
		return err
	}
	made := pillars.guessAll(ctx, play.Matched)
	if len(made) < len(play.Matched) && slices.ContainsFunc(play.Matched, pillars.LacksGrains) {
		return nil // the play plans again once it has their grains, before its first step
	}
	_, err = pillars.Plan(ctx, formulas(play), made)
	return err
}

// Lint describes the play's steps, in the order in which they would run.
func (OrchestrateEngine) Lint(ctx context.Context, play *action.BoundPlay) ([]string, error) {
	if runsFile(play) {
		return lintFile(ctx, play)
	}
	pillars, err := openFormulas(play)
	if err != nil {
		return nil, err
	}
	made := pillars.guessAll(ctx, play.Matched)
	steps, err := pillars.Plan(ctx, formulas(play), made)
	if err != nil {
		return nil, err
	}
	lines, err := Engine{}.Lint(ctx, play)
	for _, step := range steps {
		lines = append(lines, fmt.Sprintf("%s: %s", step, plain.Count(len(step.Hosts(made)), "host")))
	}
	if unknown := len(play.Matched) - len(made); unknown > 0 {
		lines = append(lines, fmt.Sprintf("not counted: %s without a pillar; bridge pillar HOST says why", plain.Count(unknown, "host")))
	}
	return lines, err
}

// Load implements action.Engine.
func (OrchestrateEngine) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	if runsFile(play) {
		return loadFile(ctx, play)
	}
	if _, err := openFormulas(play); err != nil {
		return nil, err
	}
	base, err := newAction(ctx, play)
	base.Made, base.mayBeEmpty = map[string]*Pillar{}, true
	return (&formulasRun{BoundPlay: play, base: base, left: leftOut{}}).steps, err
}
