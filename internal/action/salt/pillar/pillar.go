// Package pillar makes each host's pillar on the bastion, and keeps a host from choosing
// that pillar itself.
//
// A pillar is merged from the pillar tree, reclass, the secrets folder and the play. The
// renderer sees only what the inventory says of a host, and the grains that were accepted
// from it. If a master would have used anything else that the host says, the host is refused.
package pillar

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/action/salt/trees"
	"bridge/internal/code/bundle"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/internal/site/reclass"
	"bridge/inventory"
)

// Pillars makes hosts' pillar. It is safe for concurrent use.
type Pillars struct {
	Code *trees.Code
	// Runners answers the runners that the rendered files call. Set it before the first render.
	Runners renderer.Answerer

	reclass   *reclass.Inventory // may be nil
	propagate bool               // reclass's references see the other layers
	secrets   *secrets.Store
	// trusted returns a host with only the groups that may pick pillar.
	trusted    func(*inventory.Host) *inventory.Host
	accepted   facts.Trusted // the values of the trusted grains
	minionsDir string        // holds a storedHost for each host
	publicKeys []string      // keys whose values need no masking
	mask       *mask.Masker
	warn       func(string)

	mentionsCloud       func() bool  // a file of the pillar tree may read the cloud grain
	templatesReadGrains *atomic.Bool // a file of the state tree has asked for a trusted grain
}

var cloudWord = regexp.MustCompile(`(grains|[GP]@).*cloud\b|cloud:.*\n.*match: *grain`)

// Open reads the sources of a generation's pillar.
func Open(g *site.Generation) (*Pillars, error) {
	code, err := trees.Open(g)
	if err != nil {
		return nil, err
	}
	p := &Pillars{
		Code: code, trusted: g.Trusted, minionsDir: g.Reports.MinionsFolder(), publicKeys: g.Secrets.PublicKeys, mask: g.Mask, warn: g.Warn,
		accepted:            facts.Trusted{Dir: g.Reports.TrustedFolder(facts.Salt), Store: g.Reports, Names: code.TrustedGrains, Noun: "grain", Setting: "salt.trusted_grains"},
		mentionsCloud:       sync.OnceValue(func() bool { return code.PillarMentions(cloudWord) }),
		templatesReadGrains: &atomic.Bool{},
	}
	if r := g.Salt.Reclass; r != nil {
		if p.reclass, err = reclass.Open(r.Options()); err != nil {
			return nil, err
		}
		p.propagate = r.PropagatePillar
	}
	p.secrets, err = g.OpenSecrets()
	return p, err
}

// With returns the same Pillars with another answerer for runners.
func (p *Pillars) With(runners renderer.Answerer) *Pillars {
	other := *p
	other.Runners = runners
	return &other
}

// Watching returns the same Pillars, except that asked is set when a runner asks about other hosts.
func (p *Pillars) Watching(asked *atomic.Bool) *Pillars {
	return p.With(func(q renderer.Question) ([]byte, error) {
		asked.Store(true)
		return p.Runners(q)
	})
}

// Render makes a request of the renderer, and answers its runners.
func (p *Pillars) Render(ctx context.Context, req renderer.Request) (*renderer.Reply, error) {
	return p.Code.Renderer.RenderAnswering(ctx, req, p.Runners)
}

// Mentions reports whether a regex matches in a file of the pillar tree or of reclass.
func (p *Pillars) Mentions(regex *regexp.Regexp) bool {
	return p.Code.PillarMentions(regex) || p.reclass != nil && p.reclass.Mentions(regex)
}

// A Pillar is all the data that one host receives.
type Pillar struct {
	Host        *inventory.Host
	Data        *pydata.Map
	SecretFiles []string
	Grains      map[string]any // all that the renderer was told about the host

	reads []renderer.GrainRead // where its files asked for grains that are not trusted
	used  []renderer.GrainRead // where they asked for trusted ones
	env   environments
	tops  *pydata.Map // by environment, the states from reclass and master_tops
	// base is reclass's layer if the master has ext_pillar_first. The pillar tree
	// then sees it, and is merged over it.
	base     *pydata.Map
	override *pydata.Map // as in Env
}

// Fetch is like For, but first asks the host for its grains and settings if the
// pillar needs them.
func (p *Pillars) Fetch(ctx context.Context, s remote.Session, code *bundle.Snapshot, env Env) (*Pillar, error) {
	if !p.LacksGrains(s.Host()) {
		// What is stored about a host may be out of date, so a conflict with it only leads to asking again.
		pillar, err := p.For(ctx, s.Host(), env)
		if !errors.As(err, new(conflictError)) {
			return pillar, err
		}
	}
	if err := p.FetchGrains(ctx, s, code, false); err != nil {
		return nil, err
	}
	return p.For(ctx, s.Host(), env)
}

// For returns a host's pillar without touching the host. No error holds a value
// of the pillar.
func (p *Pillars) For(ctx context.Context, h *inventory.Host, env Env) (*Pillar, error) {
	pillar, err := p.newPillar(h, env)
	if err != nil {
		return nil, err
	}
	err = p.build(ctx, pillar)
	if conflict := p.checkStoredConfig(pillar); conflict != nil {
		err = conflict // it is the likely cause of any other error
	}
	if err != nil {
		return nil, fmt.Errorf("pillar: %w", err)
	}
	return pillar, nil
}

// GuessAll returns what Guess gives for some hosts, and leaves out those for which it fails.
func (p *Pillars) GuessAll(ctx context.Context, hosts []*inventory.Host) []*Pillar {
	pillars := make([]*Pillar, len(hosts))
	ForEach(hosts, func(i int, h *inventory.Host) {
		if pillar, err := p.Guess(ctx, h, Env{}); err == nil {
			pillars[i] = pillar
		}
	})
	return slices.DeleteFunc(pillars, func(pillar *Pillar) bool { return pillar == nil })
}

// Guess is like For, but makes do with whatever grains are known, and does not check
// the pillar against what the host has said.
func (p *Pillars) Guess(ctx context.Context, h *inventory.Host, asked Env) (*Pillar, error) {
	grains, _ := p.AcceptedGrains(h)
	env, err := p.environments(h, asked)
	if err != nil {
		return nil, err
	}
	pillar := &Pillar{Host: h, Grains: p.rendererGrains(h, grains), env: env}
	return pillar, p.build(ctx, pillar)
}

// ForEach calls render for all hosts concurrently, and waits. It sets no
// limit, because the renderer decides how many cores to use by the number of
// callers that are waiting for it.
func ForEach(hosts []*inventory.Host, render func(i int, h *inventory.Host)) {
	var running sync.WaitGroup
	for i, h := range hosts {
		running.Go(func() { render(i, h) })
	}
	running.Wait()
}

// newPillar returns a pillar with its grains and environments, and no data yet.
func (p *Pillars) newPillar(h *inventory.Host, asked Env) (*Pillar, error) {
	reported, err := p.AcceptedGrains(h)
	if err != nil {
		return nil, err
	}
	env, err := p.environments(h, asked)
	return &Pillar{Host: h, Grains: p.rendererGrains(h, reported), env: env, override: asked.Override}, err
}

func (pillar *Pillar) request() renderer.Request {
	return renderer.Request{
		ID: pillar.Host.Name, Grains: pillar.Grains, Saltenv: pillar.env.pillarSaltenv, Pillarenv: pillar.env.pillarenv,
		Pillar: pillar.base, Override: pillar.override,
	}
}

// Fits reports whether a pillar is the one that For would make for its host in an Env.
func (p *Pillars) Fits(made *Pillar, asked Env) bool {
	env, _ := p.environments(made.Host, asked)
	return asked.Override == nil && reflect.DeepEqual(made.env, env)
}

// ForHost returns a pillar in the form in which its host is sent it.
func (p *Pillars) ForHost(pillar *Pillar) *host.Pillar {
	accepted := map[string]any{}
	for _, read := range pillar.used {
		accepted[read.Name] = pillar.Grains[read.Name]
	}
	env := pillar.env
	return &host.Pillar{
		Data: pillar.Data, Tops: pillar.tops, Saltenv: env.saltenv, Pillarenv: env.pillarenv,
		MadeFrom: p.canonicalPillarenv(p.pickedPillarenv(env)), Accepted: accepted, Untrusted: grainNames(pillar.reads), Allowed: env.allowed,
	}
}
