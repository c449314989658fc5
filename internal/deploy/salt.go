package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"bridge/internal/action/salt"
	"bridge/internal/bundle"
	"bridge/internal/reclass"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

func (s *Site) saltCode() salt.Code {
	code := salt.Code{FileRoots: s.Salt.FileRoots, PillarRoots: s.Salt.PillarRoots, TrustedGrains: s.Salt.TrustedGrains, Python: s.Salt.Python}
	if strings.Contains(code.Python, "/") {
		code.Python = s.Abs(code.Python)
	}
	return code
}

// renderer returns the site's one renderer, which ends when the site is closed.
func (s *Site) renderer() *salt.Renderer {
	if s.saltRenderer == nil {
		s.saltRenderer = salt.NewRenderer(s.saltCode())
		s.closers = append(s.closers, s.saltRenderer.Close)
	}
	return s.saltRenderer
}

// pillars opens the sources of pillar as they are now. Snapshot is left to
// callers that touch hosts.
func (s *Site) pillars() (_ *salt.Pillars, err error) {
	if s.Salt == nil {
		return nil, errors.New("this needs Salt, which is not configured; set salt.file_roots in bridge.yaml")
	}
	p := &salt.Pillars{
		Code: s.saltCode(), Renderer: s.renderer(), GrainsDir: filepath.Join(s.StateDir, "grains"),
		TrustCloudGroups: s.Secrets.TrustCloudGroups, PublicKeys: s.Secrets.PublicKeys, Mask: s.Mask, Warn: s.Warn,
	}
	if err := p.Code.Check(); err != nil {
		return nil, err
	}
	if r := s.Salt.Reclass; r != nil {
		if p.Reclass, err = reclass.Open(r.Options()); err != nil {
			return nil, err
		}
		p.Propagate = r.PropagatePillar
	}
	p.Secrets, err = s.OpenSecrets()
	return p, err
}

func checkSalt(s *Site, _ Planned, code bool) error {
	if !code && s.Salt != nil {
		return nil
	}
	pillars, err := s.pillars()
	if err != nil {
		return err
	}
	for _, warning := range pillars.Code.StrayLinks() {
		s.Warn(warning)
	}
	return nil
}

// saltAction returns an action that still needs its Play.
func (p *playbookRun) saltAction() (a salt.Action, err error) {
	a.Settings = p.settings()
	if a.Pillars, err = p.site.pillars(); err != nil {
		return a, err
	}
	a.Snapshot, err = p.snapshot("salt", a.Pillars.Code.Sources())
	a.Pillars.Snapshot = func() (*bundle.Snapshot, error) { return a.Snapshot, nil }
	return a, err
}

func saltSteps(_ context.Context, p *playbookRun, play Planned, whole step) ([]step, error) {
	a, err := p.saltAction()
	a.Play, whole.action = play.Action.(*playbooks.Salt), &a
	return []step{whole}, err
}

// Pillar returns what a host would receive. It asks the host for its trusted
// grains if they are not cached, or if refresh is set.
func (s *Site) Pillar(ctx context.Context, name string, refresh bool) (*salt.Pillar, error) {
	h, err := s.soleHost(name)
	if err != nil {
		return nil, err
	}
	pillars, err := s.pillars()
	if err != nil {
		return nil, err
	}
	if pillars.LacksGrains(h) || refresh {
		if err := s.fetchGrains(ctx, pillars, h); err != nil {
			return nil, maskedError{fmt.Errorf("%s: %w", h.ID, err), s.Mask}
		}
	}
	pillar, err := pillars.For(ctx, h)
	if err != nil {
		return nil, maskedError{fmt.Errorf("%s: %w", h.ID, err), s.Mask}
	}
	return pillar, nil
}

// fetchGrains contacts one host outside a run, with a run's care for disabled hosts.
func (s *Site) fetchGrains(ctx context.Context, pillars *salt.Pillars, h *inventory.Host) error {
	client, err := s.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	p := &playbookRun{run: &run{site: s, client: client}, snapshots: map[string]*bundle.Snapshot{}}
	defer func() {
		for _, snapshot := range p.snapshots {
			snapshot.Close()
		}
	}()
	pillars.Snapshot = func() (*bundle.Snapshot, error) { return p.snapshot("salt", pillars.Code.Sources()) }
	if o := p.survey(ctx, []*inventory.Host{h}, pillars.FetchGrains)[0]; !o.Status.Converged() {
		return fmt.Errorf("its pillar needs its trusted grains, and it is %s: %s", o.Status, o.Reason)
	}
	return nil
}

// survey calls ask for each live host, outside the record. It connects only to
// those whose session is used.
func (p *playbookRun) survey(ctx context.Context, hosts []*inventory.Host, ask func(context.Context, *remote.Session) error) []runner.Outcome {
	act := runner.ActionFunc(func(ctx context.Context, task runner.Task) (runner.Result, error) {
		session := p.client.Session(task, io.Discard)
		defer session.Close()
		return runner.Result{Status: runner.Unchanged}, ask(ctx, session)
	})
	outcomes, _ := runner.Run(ctx, runner.Play{Hosts: hosts, Action: act, Timeout: p.site.Timeout},
		runner.Options{Forks: p.forks(len(hosts)), Grace: p.client.Grace(), Disabled: p.disabled, Stop: p.Stop})
	return outcomes
}
