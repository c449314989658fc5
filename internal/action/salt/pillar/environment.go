package pillar

import (
	"cmp"
	"slices"

	"bridge/internal/action/salt/pydata"
	"bridge/inventory"
)

// An Env is what a play or a command says about environments and pillar. It overrides
// the host's variables, as Salt's command line overrides a minion's config.
type Env struct {
	Saltenv, Pillarenv string
	Named              bool // the states are named, so they come from base by default
	// Override is Salt's pillar=, or nil. The other layers can read it.
	Override *pydata.Map
}

// environments are those that one host's run uses. Empty means all of them.
type environments struct {
	saltenv   string // for states
	pillarenv string
	// pillarSaltenv is the saltenv that the renderer is told. It differs from saltenv
	// for named states, since a minion then asks its master for the pillar of base.
	pillarSaltenv string
	// allowed holds the settings of a minion's config with which a master would have
	// picked its pillar. Each has the one value that picks the same pillar as bridge does.
	allowed map[string]any
}

// environments chooses a host's environments, by the inventory and the play alone.
func (p *Pillars) environments(h *inventory.Host, asked Env) (environments, error) {
	e := environments{
		saltenv:   cmp.Or(asked.Saltenv, h.Var("saltenv")),
		pillarenv: cmp.Or(asked.Pillarenv, h.Var("pillarenv")),
		allowed:   map[string]any{},
	}
	if err := p.Code.CheckSaltenv(e.saltenv); err != nil {
		return e, err
	}
	e.pillarSaltenv = e.saltenv
	if e.pillarenv == "" && p.saltenvPicksPillar() {
		if asked.Named {
			e.pillarSaltenv = cmp.Or(e.saltenv, "base")
		}
		if asked.Saltenv == "" && len(p.Code.PillarEnvs()) > 0 {
			e.allowed["saltenv"] = p.canonicalPillarenv(e.pillarSaltenv)
		}
	}
	if asked.Pillarenv == "" && len(p.Code.PillarEnvs()) > 0 {
		picked := p.pickedPillarenv(e)
		e.allowed["pillarenv"] = p.canonicalPillarenv(picked)
		if asked.Saltenv != "" && asked.Saltenv != p.canonicalPillarenv(picked) {
			e.allowed["pillarenv_from_saltenv"] = false
		}
	}
	return e, nil
}

// saltenvPicksPillar reports whether pillar follows saltenv, when no pillarenv is given.
func (p *Pillars) saltenvPicksPillar() bool {
	return p.Code.Master.On("pillarenv_from_saltenv") || p.Code.Master.Get("pillar_source_merging_strategy") == "none" ||
		slices.Contains(p.Code.PillarEnvs(), "__env__")
}

// pickedPillarenv returns the one environment that pillar comes from, or "".
func (p *Pillars) pickedPillarenv(e environments) string {
	if p.Code.Master.On("pillarenv_from_saltenv") {
		return cmp.Or(e.pillarenv, e.pillarSaltenv)
	}
	return cmp.Or(e.pillarenv, pydata.Text(p.Code.Master.Get("pillarenv")))
}

// canonicalPillarenv returns the name that picks the same pillar as name does. On a site
// with base alone, naming base is the same as naming none.
func (p *Pillars) canonicalPillarenv(name string) string {
	if name == "" && slices.Equal(p.Code.PillarEnvs(), []string{"base"}) {
		return "base"
	}
	return name
}
