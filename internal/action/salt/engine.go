package salt

import (
	"context"
	"errors"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/ansible/template"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/site/reclass"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// Engine carries out salt plays.
type Engine struct{}

// Check implements action.Engine.
func (Engine) Check(ctx context.Context, play *action.BoundPlay, codeIsFinal bool) error {
	if !codeIsFinal && play.Generation.Salt != nil {
		return nil
	}
	pillars, err := OpenPillars(play.Generation)
	if err == nil {
		_, err = play.Generation.Snapshot(ctx, "salt", pillars.Code.Sources())
	}
	options, ok := play.Action.(*playbooks.Salt)
	if ok && err == nil {
		return errors.Join(pillars.Code.checkSaltenv(options.Saltenv), pillars.Code.checkPillarenv(options.Pillarenv), template.Check(mapFrom(options.Pillar).Plain()))
	}
	return err
}

// Lint implements action.Linter.
func (Engine) Lint(ctx context.Context, play *action.BoundPlay) ([]string, error) {
	g := play.Generation
	if g.Salt == nil {
		return nil, nil
	}
	loaded, err := openMaster(g)
	if err != nil {
		return nil, err
	}
	masterConfig := loaded.config
	for _, warning := range slices.Concat(masterConfig.UnsupportedKeys(), masterConfig.UnusedPeerRules(g.Salt), masterConfig.OtherFolders(g.Salt)) {
		g.Warn(warning)
	}
	if len(g.Salt.PillarRoots) > 0 && find(g.Salt.PillarRoots.Expanded().Dirs(), masterConfig.StateTop()) == "" {
		g.Warn(noPillarTop(masterConfig))
	}
	hasTops := g.Salt.Reclass != nil || masterConfig.UsesGitfs() || masterConfig.On("master_tops") || find(g.Salt.FileRoots.Expanded().Dirs(), masterConfig.StateTop()) != ""
	options, ok := play.Action.(*playbooks.Salt)
	if ok && len(options.States) == 0 && !hasTops {
		g.Warn(play.Source + ": salt.file_roots has no " + masterConfig.StateTop() + ", so this highstate has nothing to apply; add one, or name the play's states")
	}
	pillars, err := OpenPillars(g)
	if err != nil {
		return nil, err
	}
	return nil, pillars.tryPlay(ctx, play)
}

// Load implements action.Engine.
func (Engine) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	a, err := newAction(ctx, play)
	a.Play = play.Action.(*playbooks.Salt)
	a.Override = mapFrom(a.Play.Pillar)
	return a.steps, err
}

// newAction returns the parts of an action that all Salt plays have. The caller sets its Play.
func newAction(ctx context.Context, play *action.BoundPlay) (a Action, err error) {
	a.Settings = play.Settings
	if a.Pillars, err = OpenPillars(play.Generation); err != nil {
		return a, err
	}
	a.sharing = newSharing(play, a.Pillars)
	a.Snapshot, err = play.Generation.Snapshot(ctx, "salt", a.Pillars.Code.Sources())
	return a, err
}

// GrainsEngine only asks hosts for their grains and settings, as a first apply does.
type GrainsEngine struct {
	Engine
	Refresh bool // replace the trusted grains that are cached
}

// Load implements action.Engine.
func (e GrainsEngine) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	a, err := newAction(ctx, play)
	a.refreshGrains = e.Refresh
	return a.grainsStep(play.Name, play.Targets).Only(), err
}

func (a Action) grainsStep(name string, hosts []*inventory.Host) action.Step {
	ask := func(ctx context.Context, s remote.Session) (runner.Result, error) {
		return runner.Result{Status: runner.Unchanged}, a.Pillars.fetchGrains(ctx, s, a.Snapshot, a.refreshGrains)
	}
	return action.Step{Name: name, Hosts: hosts, Action: action.Func(ask), Gathers: true}
}

// OpenPillars returns a generation's sources of pillar.
func OpenPillars(g *site.Generation) (*Pillars, error) {
	if g.Salt == nil {
		return nil, errors.New("this needs Salt, which is not configured; set salt.file_roots in bridge.yaml")
	}
	return site.Part(g, "salt", func() (*Pillars, error) { return readPillars(g) })
}

// A loadedMaster is the master's config, and the renderer that has read it.
type loadedMaster struct {
	config   master.Config
	python   string
	renderer *renderer.Pool
}

func (m loadedMaster) Close() error {
	m.renderer.Close()
	return nil
}

func openMaster(g *site.Generation) (loadedMaster, error) {
	return site.Part(g, "salt master", func() (m loadedMaster, err error) {
		if m.python = g.Salt.Python; strings.Contains(m.python, "/") {
			m.python = g.Abs(m.python)
		}
		m.renderer = renderer.NewPool(m.python, g.ShowRef)
		if m.config, err = master.Read(g.Salt, g.Moved, m.renderer.LoadMaster); err != nil {
			m.renderer.Close()
		}
		return m, err
	})
}

func readPillars(g *site.Generation) (*Pillars, error) {
	loaded, err := openMaster(g)
	if err != nil {
		return nil, err
	}
	code := Code{
		FileRoots: g.Salt.FileRoots.Expanded(), PillarRoots: g.Salt.PillarRoots.Expanded(),
		Master: loaded.config, TrustedGrains: g.Salt.TrustedGrains, Peer: g.Salt.Peer, Python: loaded.python,
	}
	if err := code.fetchGit(g, loaded.renderer); err != nil {
		return nil, err
	}
	if err := code.Check(); err != nil {
		return nil, err
	}
	for _, warning := range code.Master.MissingSources(g.Salt) {
		g.Warn(warning)
	}
	p := &Pillars{
		Code: code, Reports: g.Reports, GrainsDir: g.Reports.TrustedFolder(facts.Salt), MinionsDir: g.Reports.MinionsFolder(),
		Trusted: g.Trusted, PublicKeys: g.Secrets.PublicKeys, Mask: g.Mask, Warn: g.Warn,
	}
	if r := g.Salt.Reclass; r != nil {
		if p.Reclass, err = reclass.Open(r.Options()); err != nil {
			return nil, err
		}
		p.Propagate = r.PropagatePillar
	}
	if p.Secrets, err = g.OpenSecrets(); err != nil {
		return nil, err
	}
	if p.Code.copies, err = copyTrees(code); err != nil {
		return nil, err
	}
	copies := p.Code.copies
	p.Renderer = loaded.renderer
	p.Renderer.Setup = renderer.Setup{FileRoots: copies.fileEnvs, PillarRoots: copies.pillarEnvs, Master: code.Master, GitRefs: code.git.Refs, OriginalPaths: copies.toOriginal.Replace}
	p.minions = newMinionCache(g, p)
	return p, nil
}

// Close ends the renderer, and removes the copies of the trees.
func (p *Pillars) Close() error {
	p.Renderer.Close()
	return p.Code.copies.remove()
}
