package action

import (
	"context"
)

// Reporting returns engines that only have hosts report. They pass over every
// other play, except the bastion's read_only commands, whose output a play may need.
func (e Engines) Reporting() Engines {
	reporting := Engines{}
	for kind, engine := range e {
		reporting[kind] = reportingEngine{engine}
	}
	return reporting
}

type reportingEngine struct{ Engine }

func (e reportingEngine) Load(ctx context.Context, play *BoundPlay) (Steps, error) {
	if play.ReadOnly && play.IsLocalCommand() {
		return e.Engine.Load(ctx, play)
	}
	reporter, ok := e.Engine.(Reporter)
	if !ok {
		return NoSteps, nil
	}
	report, err := reporter.Report(ctx, play)
	return Step{Name: play.Name, Hosts: play.Targets, Action: report, Gathers: true, Ungated: true}.Only(), err
}
