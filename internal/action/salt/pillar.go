package salt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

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
	Renderer *Renderer
	Reclass  *reclass.Inventory // may be nil
	// Propagate lets reclass's references see the other layers.
	Propagate bool
	Secrets   *secrets.Store
	// Trusted returns a host with only the groups that may pick pillar.
	Trusted    func(*inventory.Host) *inventory.Host
	PublicKeys []string // keys whose values need no masking
	GrainsDir  string   // where trusted grains are cached
	Mask       *mask.Masker
	Warn       func(string)
}

// A Pillar is all the data that one host receives.
type Pillar struct {
	Host         *inventory.Host
	Data         *Map
	Applications []string // from reclass
	SecretFiles  []string

	grains map[string]any // that it was rendered with
}

// Fetch is For, and on first contact it asks the host for its trusted grains.
func (p *Pillars) Fetch(ctx context.Context, s remote.Session, code *bundle.Snapshot) (*Pillar, error) {
	if p.LacksGrains(s.Host()) {
		if err := p.fetchGrains(ctx, s, code); err != nil {
			return nil, err
		}
	}
	return p.For(ctx, s.Host())
}

// For returns a host's pillar without touching the host. No error holds a value.
func (p *Pillars) For(ctx context.Context, h *inventory.Host) (*Pillar, error) {
	reported, err := p.reported(h)
	if err != nil {
		return nil, err
	}
	pillar, err := p.build(ctx, h, reported)
	if err != nil {
		return nil, fmt.Errorf("pillar: %w", err)
	}
	return pillar, nil
}

// Guess is For, but makes do without the grains of a host that has never been
// reached. It returns nil if that is not enough.
func (p *Pillars) Guess(ctx context.Context, h *inventory.Host) *Pillar {
	reported, _ := p.reported(h)
	pillar, _ := p.build(ctx, h, reported)
	return pillar
}

func (p *Pillars) build(ctx context.Context, h *inventory.Host, reported map[string]any) (*Pillar, error) {
	pillar := &Pillar{Host: h, grains: p.rendererGrains(h, reported)}
	rendered, err := p.fromRoots(ctx, h, pillar.grains)
	if err != nil {
		return nil, err
	}
	files, err := p.Secrets.For(h)
	if err != nil {
		return nil, err
	}
	secret := &Map{}
	for _, file := range slices.Backward(files) {
		layer, _ := fromYAML(file.Root).(*Map)
		secret = merge(secret, layer)
	}
	var classes *Map
	if p.Reclass != nil {
		if classes, pillar.Applications, err = p.fromReclass(h, rendered, secret); err != nil {
			return nil, err
		}
	}
	pillar.Data, pillar.SecretFiles = merge(rendered, classes, secret), secrets.Names(files)
	eachText("", pillar.Data, func(key, text string) {
		if secretKey.MatchString(key) && !slices.Contains(p.PublicKeys, key) {
			p.Mask.Add(text)
		}
	})
	return pillar, nil
}

// secretKey picks out the secrets that a pillar tree holds in the clear.
var secretKey = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|secret|token|(private|secret|api|access)_?key)s?$`)

// fromRoots renders pillar_roots.
func (p *Pillars) fromRoots(ctx context.Context, h *inventory.Host, grains map[string]any) (*Map, error) {
	data := &Map{}
	if len(p.Code.PillarRoots) == 0 {
		return data, nil
	}
	answer, err := p.Renderer.render(ctx, request{ID: h.Name, Grains: grains})
	if err != nil {
		return nil, err
	}
	p.Mask.Add(answer.Decrypted...)
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	if err := data.UnmarshalJSON(answer.Data); err != nil {
		return nil, err
	}
	if len(answer.Decrypted) > 0 {
		// Where a whole file was encrypted, each value in it is a secret by itself.
		plaintext := strings.Join(answer.Decrypted, "\n")
		eachText("", data, func(_, text string) {
			for line := range strings.Lines(text) {
				if strings.Contains(plaintext, strings.TrimSpace(line)) {
					p.Mask.Add(line)
				}
			}
		})
	}
	p.warnAbout(answer)
	return data, nil
}

// fromReclass returns a node's layer and its applications.
func (p *Pillars) fromReclass(h *inventory.Host, others ...*Map) (*Map, []string, error) {
	var given *Map
	if p.Propagate {
		given = merge(others...)
	}
	node, err := p.Reclass.Node(h.Name, given.Plain())
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range node.Warnings {
		p.Warn(warning)
	}
	data := &Map{}
	err = data.UnmarshalJSON(node.PillarJSON())
	return additions(data, given), node.Applications, err
}

const noPillarTop = "salt.pillar_roots has no top.sls, so it gives no host any pillar; add one"

// warnAbout points out where the result may differ from a master's.
func (p *Pillars) warnAbout(answer *reply) {
	if answer.Top == "" {
		p.Warn(noPillarTop)
	}
	for _, name := range answer.TopGrains {
		if !slices.Contains(p.Code.TrustedGrains, name) && !slices.Contains([]string{"id", "bridge", "cloud"}, name) {
			p.Warn(fmt.Sprintf("%s matches on the grain %s, which no host has there because a host could set it to get another's pillar; match on G@bridge:groups:NAME, or add it to salt.trusted_grains", answer.Top, name))
		}
	}
	for _, name := range answer.ExtPillars {
		if name != "reclass" {
			p.Warn(fmt.Sprintf("the master's configuration lists the ext_pillar %s, which bridge does not run; move its data to salt.pillar_roots or the secrets folder", name))
		}
	}
}
