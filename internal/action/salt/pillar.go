package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/code/bundle"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/secrets/mask"
	"bridge/internal/site/reclass"
	"bridge/inventory"
)

// Pillars makes hosts' pillar on the bastion. It is safe for concurrent use.
type Pillars struct {
	Code     Code
	Renderer *renderer.Pool
	Reclass  *reclass.Inventory // may be nil
	// Propagate lets reclass's references see the other layers.
	Propagate bool
	Secrets   *secrets.Store
	// Trusted returns a host with only the groups that may pick pillar.
	Trusted    func(*inventory.Host) *inventory.Host
	PublicKeys []string     // keys whose values need no masking
	GrainsDir  string       // where trusted grains are cached
	MinionsDir string       // where each host's hostConfig is stored
	Reports    *facts.Store // which knows the earlier names of servers; may be nil
	Mask       *mask.Masker
	Warn       func(string)

	minions             *minionCache
	tried               sync.Map    // the hosts and environments that bridge check has tried
	peerLanes           sync.Map    // by host ID, a channel with an item for each peer call that the host is running
	templatesReadGrains atomic.Bool // a file of the state tree has asked for a trusted grain
}

// A Pillar is all the data that one host receives.
type Pillar struct {
	Host        *inventory.Host
	Data        *pydata.Map
	SecretFiles []string

	grains map[string]any       // those that the renderer was given
	reads  []renderer.GrainRead // where its files asked for grains that are not trusted
	used   []renderer.GrainRead // where they asked for those that are
	env    environments
	tops   *pydata.Map // by environment, the states from reclass and master_tops
	// base is reclass's layer if the master has ext_pillar_first. The pillar tree
	// then sees it, and is merged over it.
	base     *pydata.Map
	override *pydata.Map // as in Env
}

// Fetch is like For, but first asks the host for its grains and settings if the
// pillar needs them.
func (p *Pillars) Fetch(ctx context.Context, s remote.Session, code *bundle.Snapshot, env Env) (*Pillar, error) {
	if !p.LacksGrains(s.Host()) {
		// A host is refused only for what it says today, and not for what is stored.
		pillar, err := p.For(ctx, s.Host(), env)
		if !errors.As(err, new(conflictError)) {
			return pillar, err
		}
	}
	if err := p.fetchGrains(ctx, s, code, false); err != nil {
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

// guessAll returns the pillar of as many hosts as it can without touching one.
// It makes do without the grains of a host that has never been reached.
func (p *Pillars) guessAll(ctx context.Context, hosts []*inventory.Host) []*Pillar {
	pillars := make([]*Pillar, len(hosts))
	forAllAtOnce(hosts, func(i int, h *inventory.Host) {
		if pillar, err := p.guess(ctx, h, Env{}); err == nil {
			pillars[i] = pillar
		}
	})
	return slices.DeleteFunc(pillars, func(pillar *Pillar) bool { return pillar == nil })
}

// guess makes a pillar from whatever grains are known.
func (p *Pillars) guess(ctx context.Context, h *inventory.Host, asked Env) (*Pillar, error) {
	grains, _ := p.pinnedGrains(h)
	env, err := p.Code.environments(h, asked)
	if err != nil {
		return nil, err
	}
	pillar := &Pillar{Host: h, grains: p.rendererGrains(h, grains), env: env}
	return pillar, p.build(ctx, pillar)
}

// forAllAtOnce calls render for all hosts concurrently, and waits. It sets no
// limit, because the renderer decides how many cores to use by the number of
// callers that are waiting for it.
func forAllAtOnce(hosts []*inventory.Host, render func(i int, h *inventory.Host)) {
	var running sync.WaitGroup
	for i, h := range hosts {
		running.Go(func() { render(i, h) })
	}
	running.Wait()
}

// newPillar returns a pillar with its grains and environments, and no data yet.
func (p *Pillars) newPillar(h *inventory.Host, asked Env) (*Pillar, error) {
	reported, err := p.pinnedGrains(h)
	if err != nil {
		return nil, err
	}
	env, err := p.Code.environments(h, asked)
	return &Pillar{Host: h, grains: p.rendererGrains(h, reported), env: env, override: asked.Override}, err
}

func (pillar *Pillar) request() renderer.Request {
	return renderer.Request{
		ID: pillar.Host.Name, Grains: pillar.grains, Saltenv: pillar.env.pillarSaltenv, Pillarenv: pillar.env.pillarenv,
		Pillar: pillar.base, Override: pillar.override,
	}
}

// build fills in a pillar's data from all of its layers.
func (p *Pillars) build(ctx context.Context, pillar *Pillar) error {
	p.maskByKey(pillar.override) // now, since a template's error may quote it
	secret, err := p.fromSecrets(pillar)
	if err != nil {
		return err
	}
	if err := p.addBase(pillar, secret); err != nil {
		return err
	}
	data, err := p.fromRoots(ctx, pillar)
	if err != nil {
		return err
	}
	if p.Reclass != nil && pillar.base == nil {
		classes, err := p.fromReclass(pillar, data, secret)
		if err != nil {
			return err
		}
		data = pydata.MergeWith(p.Code.Master.On("pillar_merge_lists"), data, classes)
	}
	pillar.Data = p.finish(pydata.Merge(data, secret), pillar.override)
	p.warnOfMinionJobs(pillar.Data)
	return nil
}

// finish masks the secrets of a pillar's other layers, and merges the override over them.
func (p *Pillars) finish(layers, override *pydata.Map) *pydata.Map {
	p.maskByKey(layers)
	return pydata.MergeWith(p.Code.Master.On("pillar_merge_lists"), layers, override)
}

// fromSecrets returns the layer from the secrets folder, and notes its files in the pillar.
func (p *Pillars) fromSecrets(pillar *Pillar) (*pydata.Map, error) {
	files, err := p.Secrets.For(pillar.Host)
	if err != nil {
		return nil, err
	}
	secret := &pydata.Map{}
	for _, file := range slices.Backward(files) {
		secret = pydata.Merge(secret, mapFrom(file.Root))
	}
	p.maskNumbers(secret)
	pillar.SecretFiles = secrets.Names(files)
	return secret, nil
}

// addBase sets the pillar's base, if reclass comes before the pillar tree.
func (p *Pillars) addBase(pillar *Pillar, secret *pydata.Map) (err error) {
	if p.Reclass != nil && p.Code.Master.RunsReclassFirst() {
		pillar.base, err = p.fromReclass(pillar, secret)
	}
	return err
}

// fromRoots renders pillar_roots, and runs the master's ext_pillar and master_tops.
// The result includes the pillar's base.
func (p *Pillars) fromRoots(ctx context.Context, pillar *Pillar) (*pydata.Map, error) {
	if !p.Code.rendersPillar() {
		return pydata.Merge(pillar.base), nil
	}
	answer, err := p.renderWithMine(ctx, pillar.request())
	if err != nil {
		return nil, err
	}
	pillar.reads, pillar.tops = p.untrustedReads(answer), pydata.MergeWith(true, answer.Tops, pillar.tops)
	pillar.used = p.Code.trustedReads(answer)
	if answer.Error != "" {
		p.Mask.Add(answer.Decrypted...)
		return nil, p.renderError(answer)
	}
	data := &pydata.Map{}
	if err := data.UnmarshalJSON(answer.Data); err != nil {
		return nil, err
	}
	p.maskDecrypted(data, answer.Decrypted)
	p.warnAboutRender(answer, pillar)
	return data, nil
}

// A renderError is a fault in a file that the renderer read.
type renderError struct {
	fault   string
	advice  string // about the grains that the files were not given, or ""
	quoted  string // Salt's own words, which may hold secrets
	certain bool   // no grain's value would mend it
}

func (e *renderError) Error() string { return e.fault + e.advice }

func (p *Pillars) renderError(answer *renderer.Reply) error {
	e := &renderError{fault: answer.Error, quoted: answer.Quoted, certain: answer.Certain}
	if reads := p.untrustedReads(answer); len(reads) > 0 && !e.certain {
		last := reads[len(reads)-1]
		e.advice = fmt.Sprintf(". The grain %s, which %s reads, is not in salt.trusted_grains; %s", last.Name, last.Place, p.Code.howToTrust(reads))
	}
	return e
}

// untrustedReads returns the reads of grains that the renderer is never given.
func (p *Pillars) untrustedReads(answer *renderer.Reply) []renderer.GrainRead {
	return slices.DeleteFunc(slices.Clone(answer.Reads), func(r renderer.GrainRead) bool {
		return r.Name == "*" || slices.Contains(p.Code.TrustedGrains, r.Name)
	})
}

// fromReclass returns a node's layer, and adds its applications to the pillar's
// tops. With Propagate, its references can see the other layers.
func (p *Pillars) fromReclass(pillar *Pillar, others ...*pydata.Map) (*pydata.Map, error) {
	var given *pydata.Map
	if p.Propagate {
		given = pydata.Merge(append(others, pillar.override)...)
	}
	node, err := p.Reclass.Node(pillar.Host.Name, given.Plain())
	if err != nil {
		return nil, err
	}
	for _, warning := range node.Warnings {
		p.Warn(warning)
	}
	data := &pydata.Map{}
	if err := data.UnmarshalJSON(node.PillarJSON()); err != nil {
		return nil, err
	}
	if len(node.Applications) > 0 {
		env, tops := "base", &pydata.Map{}
		if !slices.Equal(p.Code.FileRoots.Names(), []string{env}) {
			env = pydata.Text(data.Child("__reclass__").Get("environment"))
		}
		tops.Set(env, pydata.Strings(node.Applications))
		pillar.tops = pydata.MergeWith(true, pillar.tops, tops)
	}
	data = pydata.Additions(data, given)
	if p.Code.Master.DecryptsReclass() {
		pydata.EachText("", data, func(key, text string) {
			if strings.Contains(text, "-----BEGIN PGP MESSAGE-----") {
				err = fmt.Errorf("reclass gives %s a value that a master would decrypt with gpg, and bridge does not; move it to salt.pillar_roots or the secrets folder", key)
			}
		})
	}
	return data, err
}
