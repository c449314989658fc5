package deploy

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"bridge/internal/action/puppet"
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
	"puppet": {checkPuppet, puppetSteps},
	"run":    {func(*Site, Planned, bool) error { return nil }, runSteps},
}

func actionName(a playbooks.Action) string { return strings.ToLower(reflect.TypeOf(a).Elem().Name()) }

func (s *Site) checkPlay(play Planned, code bool) error {
	k, ok := kinds[actionName(play.Action)]
	if !ok {
		return fmt.Errorf("this version of bridge has no %s action", actionName(play.Action))
	}
	return k.check(s, play, code)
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

func (s *Site) puppetLayout() (*puppet.Layout, error) {
	return puppet.Code{Dir: s.Puppet.Code, Manifest: s.Puppet.Manifest, Modules: s.Puppet.Modules, HieraConfig: s.Puppet.HieraConfig}.Layout()
}

func checkPuppet(s *Site, play Planned, code bool) error {
	if s.Puppet == nil {
		return errors.New("this play runs Puppet, which is not configured; set puppet.code in bridge.yaml")
	}
	if !code {
		return nil
	}
	layout, err := s.puppetLayout()
	if err == nil {
		_, err = layout.Manifest(play.Action.(*playbooks.Puppet).Manifest)
	}
	return err
}

func puppetSteps(_ context.Context, p *playbookRun, play Planned, whole step) (_ []step, err error) {
	if p.layout == nil {
		if p.layout, err = p.site.puppetLayout(); err != nil {
			return nil, err
		}
	}
	opts := puppet.Options{Settings: p.settings(), Play: play.Action.(*playbooks.Puppet), Layout: p.layout}
	if opts.Secrets, err = p.site.OpenSecrets(); err != nil {
		return nil, err
	}
	if opts.Snapshot, err = p.snapshot("puppet", p.layout.Sources()); err != nil {
		return nil, err
	}
	whole.action, err = puppet.New(opts)
	return []step{whole}, err
}
