package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/bundle"
	"bridge/internal/mask"
	"bridge/internal/reclass"
	"bridge/internal/remote"
	"bridge/internal/secrets"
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
	PublicKeys []string // keys whose values need no masking
	GrainsDir  string   // where trusted grains are cached
	MinionsDir string   // where each host's minion is kept
	Mask       *mask.Masker
	Warn       func(string)

	minions             *minionCache
	templatesReadGrains atomic.Bool // a file of the state tree has asked for a trusted grain
}

// A Pillar is all the data that one host receives.
type Pillar struct {
	Host        *inventory.Host
	Data        *pydata.Map
	SecretFiles []string

	grains map[string]any       // that it was rendered with
	reads  []renderer.GrainRead // of the grains that it was not given
	env    environments
	tops   *pydata.Map // by environment, the states from reclass and master_tops
}

// Fetch is FetchEnv for a play that names no environment.
func (p *Pillars) Fetch(ctx context.Context, s remote.Session, code *bundle.Snapshot) (*Pillar, error) {
	return p.FetchEnv(ctx, s, code, Env{})
}

// FetchEnv is ForEnv, and first asks the host about itself if it has to.
func (p *Pillars) FetchEnv(ctx context.Context, s remote.Session, code *bundle.Snapshot, env Env) (*Pillar, error) {
	if !p.LacksGrains(s.Host()) {
		// A refusal needs the host's word of today.
		if pillar, err := p.ForEnv(ctx, s.Host(), env); !errors.As(err, new(refusal)) {
			return pillar, err
		}
	}
	if err := p.fetchGrains(ctx, s, code, false); err != nil {
		return nil, err
	}
	return p.ForEnv(ctx, s.Host(), env)
}

// For is ForEnv for a play that names no environment.
func (p *Pillars) For(ctx context.Context, h *inventory.Host) (*Pillar, error) {
	return p.ForEnv(ctx, h, Env{})
}

// ForEnv returns a host's pillar without touching the host. No error holds a value.
func (p *Pillars) ForEnv(ctx context.Context, h *inventory.Host, env Env) (*Pillar, error) {
	pillar, err := p.begin(h, env)
	if err != nil {
		return nil, err
	}
	err = p.build(ctx, pillar)
	if refused := p.refuse(pillar); refused != nil {
		err = refused // it is the likely cause of any other error
	}
	if err != nil {
		return nil, fmt.Errorf("pillar: %w", err)
	}
	return pillar, nil
}

// ForAll is For on many hosts, with as many cores as that is worth.
func (p *Pillars) ForAll(ctx context.Context, hosts []*inventory.Host) ([]*Pillar, []error) {
	pillars, errs := make([]*Pillar, len(hosts)), make([]error, len(hosts))
	iter.Iterator[*inventory.Host]{MaxGoroutines: len(hosts)}.ForEachIdx(hosts, func(i int, h **inventory.Host) {
		pillars[i], errs[i] = p.For(ctx, *h)
	})
	return pillars, errs
}

// Guess is For, but makes do without the grains of a host that has never been
// reached. It returns nil if that is not enough.
func (p *Pillars) Guess(ctx context.Context, h *inventory.Host) *Pillar {
	reported, _ := p.reported(h)
	env, err := p.Code.environments(h, Env{})
	pillar := &Pillar{Host: h, grains: p.rendererGrains(h, reported), env: env}
	if err != nil || p.build(ctx, pillar) != nil {
		return nil
	}
	return pillar
}

// Overridden returns a pillar with more data merged over it, as by Salt's pillar=.
func (p *Pillars) Overridden(pillar *Pillar, override *pydata.Map) *Pillar {
	if override == nil {
		return pillar
	}
	p.maskByKey(override)
	changed := *pillar
	changed.Data = pydata.MergeWith(p.Code.Master.On("pillar_merge_lists"), pillar.Data, override)
	return &changed
}

// begin returns a pillar that has all that it is made from, and no data yet.
func (p *Pillars) begin(h *inventory.Host, asked Env) (*Pillar, error) {
	reported, err := p.reported(h)
	if err != nil {
		return nil, err
	}
	env, err := p.Code.environments(h, asked)
	return &Pillar{Host: h, grains: p.rendererGrains(h, reported), env: env}, err
}

func (pillar *Pillar) request() renderer.Request {
	return renderer.Request{ID: pillar.Host.Name, Grains: pillar.grains, Saltenv: pillar.env.pillarSaltenv, Pillarenv: pillar.env.pillarenv}
}

func (p *Pillars) build(ctx context.Context, pillar *Pillar) error {
	rendered, err := p.fromRoots(ctx, pillar)
	if err != nil {
		return err
	}
	files, err := p.Secrets.For(pillar.Host)
	if err != nil {
		return err
	}
	secret := &pydata.Map{}
	for _, file := range slices.Backward(files) {
		layer, _ := pydata.FromYAML(file.Root).(*pydata.Map)
		secret = pydata.Merge(secret, layer)
	}
	p.maskNumbers(secret)
	var classes *pydata.Map
	if p.Reclass != nil {
		if classes, err = p.fromReclass(pillar, rendered, secret); err != nil {
			return err
		}
	}
	pillar.Data = pydata.Merge(pydata.MergeWith(p.Code.Master.On("pillar_merge_lists"), rendered, classes), secret)
	pillar.SecretFiles = secrets.Names(files)
	p.maskByKey(pillar.Data)
	return nil
}

// fromRoots renders pillar_roots, and runs the master's ext_pillar and master_tops.
func (p *Pillars) fromRoots(ctx context.Context, pillar *Pillar) (*pydata.Map, error) {
	data := &pydata.Map{}
	if !p.Code.rendersPillar() {
		return data, nil
	}
	answer, err := p.renderWithMine(ctx, pillar.request())
	if err != nil {
		return nil, err
	}
	pillar.reads, pillar.tops = p.untrustedReads(answer), answer.Tops
	if answer.Error != "" {
		p.Mask.Add(answer.Decrypted...)
		return nil, p.renderError(answer)
	}
	if err := data.UnmarshalJSON(answer.Data); err != nil {
		return nil, err
	}
	p.maskDecrypted(data, answer.Decrypted)
	p.warnAbout(answer, pillar)
	return data, nil
}

// A renderError is a fault in a file that the renderer read.
type renderError struct {
	error
	quoted string // Salt's own words, which may hold secrets
}

func (p *Pillars) renderError(answer *renderer.Reply) error {
	message := answer.Error
	if reads := p.untrustedReads(answer); len(reads) > 0 {
		last := reads[len(reads)-1]
		message += fmt.Sprintf(". The grain %s, which %s reads, is not in salt.trusted_grains; %s", last.Name, last.Place, p.Code.howToTrust(reads))
	}
	return &renderError{errors.New(message), answer.Quoted}
}

// untrustedReads returns the reads of grains that the renderer is never given.
func (p *Pillars) untrustedReads(answer *renderer.Reply) []renderer.GrainRead {
	return slices.DeleteFunc(slices.Clone(answer.Reads), func(r renderer.GrainRead) bool {
		return r.Name == "*" || slices.Contains(p.Code.TrustedGrains, r.Name)
	})
}

// fromReclass returns a node's layer, and adds its applications to the pillar.
func (p *Pillars) fromReclass(pillar *Pillar, others ...*pydata.Map) (*pydata.Map, error) {
	var given *pydata.Map
	if p.Propagate {
		given = pydata.Merge(others...)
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

const noPillarTop = "salt.pillar_roots has no top.sls, so it gives no host any pillar; add one"

// warnAbout points out where the result may differ from what was meant.
func (p *Pillars) warnAbout(answer *renderer.Reply, pillar *Pillar) {
	if roots := p.Code.copies.pillarEnvs; len(roots) > 0 && find(roots.Dirs(), p.Code.Master.StateTop()) == "" {
		p.Warn(noPillarTop)
	}
	if name := pillar.env.pillarenv; name != "" && p.Code.PillarRoots.Of(name) == nil {
		p.Warn(fmt.Sprintf("the pillarenv %s is not an environment of salt.pillar_roots, so it gives no pillar; correct the name, or add it", name))
	}
	for _, read := range answer.Reads {
		if read.Name == "*" {
			p.Warn(read.Place + " reads all of the grains, and sees only those of salt.trusted_grains; add any others that it needs")
		}
	}
	for _, read := range p.untrustedReads(answer) {
		if slices.Contains(answer.TopFiles, read.Place) {
			p.Warn(fmt.Sprintf("%s matches on the grain %s, which it is not given because a host could set it to get another's pillar, so any host that has it fails; match on G@bridge:groups:NAME, or add it to salt.trusted_grains", read.Place, read.Name))
		}
	}
	for _, warning := range answer.Warnings {
		p.Warn(warning)
	}
}
