package deploy

import (
	"context"
	"time"

	"bridge/internal/action/certificate"
	"bridge/internal/pki"
	"bridge/playbooks"
)

func checkCertificate(s *Site, play Planned, _ bool) error {
	c := play.Action.(*playbooks.Certificate)
	if _, err := pki.Open(s.StateDir, c.CA); err != nil {
		return err
	}
	return certificate.CheckNames(c.Names)
}

func certificateSteps(ctx context.Context, p *playbookRun, play Planned, whole step) ([]step, error) {
	c := play.Action.(*playbooks.Certificate)
	recipient, err := p.site.recipient(play)
	if err != nil {
		return nil, err
	}
	ca, err := pki.Open(p.site.StateDir, c.CA)
	if err == nil && !p.Noop {
		err = ca.RefreshCRL(ctx, time.Now())
	}
	whole.action = &certificate.Action{Settings: p.settings(), Play: c, CA: ca, Recipient: recipient}
	return []step{whole}, err
}
