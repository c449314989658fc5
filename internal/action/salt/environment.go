package salt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/text/suggest"
	"bridge/inventory"
)

// An Env is what a play or a command says about environments and pillar. It beats
// the host's variables, as Salt's command line beats a minion's config.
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
	// pillarSaltenv is the saltenv that the renderer is told. For named states a
	// minion asks its master with base.
	pillarSaltenv string
	// allowed holds the settings of a minion's config with which a master would have
	// picked its pillar. Each has the one value that picks the same pillar as bridge does.
	allowed map[string]any
}

// environments chooses a host's environments, by the inventory and the play alone.
func (c Code) environments(h *inventory.Host, asked Env) (environments, error) {
	e := environments{
		saltenv:   cmp.Or(asked.Saltenv, h.Var("saltenv")),
		pillarenv: cmp.Or(asked.Pillarenv, h.Var("pillarenv")),
		allowed:   map[string]any{},
	}
	if err := c.checkSaltenv(e.saltenv); err != nil {
		return e, err
	}
	e.pillarSaltenv = e.saltenv
	if e.pillarenv == "" && c.saltenvPicksPillar() {
		if asked.Named {
			e.pillarSaltenv = cmp.Or(e.saltenv, "base")
		}
		if asked.Saltenv == "" && len(c.pillarEnvs()) > 0 {
			e.allowed["saltenv"] = c.canonicalPillarenv(e.pillarSaltenv)
		}
	}
	if asked.Pillarenv == "" && len(c.pillarEnvs()) > 0 {
		picked := c.pickedPillarenv(e)
		e.allowed["pillarenv"] = c.canonicalPillarenv(picked)
		if asked.Saltenv != "" && asked.Saltenv != c.canonicalPillarenv(picked) {
			e.allowed["pillarenv_from_saltenv"] = false
		}
	}
	return e, nil
}

func (c Code) checkSaltenv(name string) error {
	names := c.FileRoots.Names()
	if name != "" && c.FileRoots.Of(name) == nil {
		return fmt.Errorf("its saltenv %s is not an environment of salt.file_roots; %s", name, suggest.OneOf(name, names))
	}
	return nil
}

// blameOwnSaltenv adds to the reason why no state ran, if the host's minion config chose the environment.
func (a *Action) blameOwnSaltenv(h *inventory.Host, o *outcome, reason string) string {
	if o.Minion == nil || cmp.Or(a.Play.Saltenv, h.Var("saltenv")) != "" {
		return reason
	}
	own, roots := pydata.Text(o.Minion.Settings["saltenv"]), a.Pillars.Code.FileRoots
	switch {
	case own == "":
		return reason
	case roots.Of(own) == nil:
		return fmt.Sprintf("its minion config has saltenv: %.100s, and salt.file_roots has only %s; add that environment, or remove the setting from the host", own, strings.Join(roots.Names(), ", "))
	case reason == noTopMatch:
		return fmt.Sprintf("its minion config has saltenv: %.100s, and in that environment %s", own, reason)
	}
	return reason
}

// checkPillarenv refuses a play's pillarenv that could only give hosts no pillar.
func (c Code) checkPillarenv(name string) error {
	known := name == "" || len(c.pillarEnvs()) == 0 || c.hasPillarEnv(name)
	if known || len(c.Master.Plugins("ext_pillar")) > 0 { // an ext_pillar may have environments of its own
		return nil
	}
	return fmt.Errorf("its pillarenv %s is not an environment of salt.pillar_roots; %s", name, suggest.OneOf(name, c.pillarEnvs()))
}

// saltenvPicksPillar reports whether pillar follows saltenv, when no pillarenv is given.
func (c Code) saltenvPicksPillar() bool {
	return c.Master.On("pillarenv_from_saltenv") || c.Master.Get("pillar_source_merging_strategy") == "none" ||
		slices.Contains(c.pillarEnvs(), "__env__")
}

// pickedPillarenv returns the one environment that pillar comes from, or "".
func (c Code) pickedPillarenv(e environments) string {
	if c.Master.On("pillarenv_from_saltenv") {
		return cmp.Or(e.pillarenv, e.pillarSaltenv)
	}
	return cmp.Or(e.pillarenv, pydata.Text(c.Master.Get("pillarenv")))
}

// canonicalPillarenv returns the name that picks the same pillar as name does. On a site
// with base alone, naming base is the same as naming none.
func (c Code) canonicalPillarenv(name string) string {
	if name == "" && slices.Equal(c.pillarEnvs(), []string{"base"}) {
		return "base"
	}
	return name
}
