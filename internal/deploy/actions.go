package deploy

import (
	"context"
	"reflect"
	"strings"

	shell "bridge/internal/action/run"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/playbooks"
)

// A step is an action on some hosts. Most plays are one step.
type step struct {
	name     string
	hosts    []*inventory.Host
	action   remote.Action
	serial   []playbooks.Batch
	requires []string // earlier steps of the play, whose failure blocks this one
}

// A kind joins one action of a playbook to the package that carries it out.
type kind struct {
	// check finds what would stop the play, without touching a host. Unless code
	// is set, an earlier play may yet change the code on the bastion.
	check func(s *Site, play Planned, code bool) error
	// steps gives whole, the play as one step, its action, or splits it up.
	steps func(ctx context.Context, p *playbookRun, play Planned, whole step) ([]step, error)
}

// kinds are keyed by actionName.
var kinds = map[string]kind{
	"puppet":      {checkPuppet, puppetSteps},
	"salt":        {checkSalt, saltSteps},
	"orchestrate": {checkOrchestrate, orchestrateSteps},
	"run":         {func(*Site, Planned, bool) error { return nil }, runSteps},
	"files":       {checkFiles, filesSteps},
	"certificate": {checkCertificate, certificateSteps},
}

func actionName(a playbooks.Action) string { return strings.ToLower(reflect.TypeOf(a).Elem().Name()) }

func (s *Site) checkPlay(play Planned, code bool) error {
	return kinds[actionName(play.Action)].check(s, play, code)
}

func (p *playbookRun) steps(ctx context.Context, play Planned, whole step) ([]step, error) {
	if err := p.site.checkPlay(play, true); err != nil {
		return nil, err
	}
	return kinds[actionName(play.Action)].steps(ctx, p, play, whole)
}

func runSteps(_ context.Context, p *playbookRun, play Planned, whole step) ([]step, error) {
	a := &shell.Action{
		Settings: p.settings(), Command: play.Action.(*playbooks.Run).Command,
		ReadOnly: play.ReadOnly, Literal: p.book.adHoc, Unlocked: p.book.adHoc, Dir: p.site.Dir(),
	}
	if name := play.Register; name != "" {
		delete(p.registered, name) // if this play fails, an older value must not stand in
		a.Register = func(value string) { p.registered[name] = value }
	}
	whole.action = a
	return []step{whole}, nil
}
