package deploy

import (
	"context"
	"errors"

	"bridge/internal/action/puppet"
	"bridge/playbooks"
)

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
