package puppet

import (
	"fmt"
	"slices"

	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/playbooks"
)

// A place is where a play's catalogs are compiled.
type place struct {
	onBastion bool
	because   string // why on the bastion
	// guarded is set if the site has not chosen a place. A compile then fails if its result could depend on the
	// place.
	guarded bool
}

func placeOf(g *site.Generation, play *playbooks.Puppet) place {
	switch {
	case g.Puppet.Compile == config.OnBastion:
		return place{onBastion: true, because: "puppet.compile says so"}
	case g.Puppet.Compile == config.OnHost, play.IsRole:
		return place{}
	}
	sign, _ := site.Part(g, "puppet's sign of a master", func() (string, error) { return signOfMaster(g), nil })
	return place{onBastion: sign != "", because: "the site has " + sign, guarded: true}
}

// signOfMaster returns what shows that a site came from a master, if anything does.
func signOfMaster(g *site.Generation) string {
	switch cfg := g.Puppet; {
	case cfg.Environments != "":
		return "puppet.environments"
	case cfg.ENC != "":
		return "puppet.enc"
	case cfg.MasterConfig != "":
		return "puppet.master_config"
	case cfg.Exports.HasGrant():
		return "a grant under puppet.exports"
	}
	layout, err := layoutOf(g, "", nil)
	if err != nil {
		return "" // the play reports it
	}
	if l := firstEyamlLevel(&environment{Layout: layout, tree: liveTree{layout.Code}}, g.Secrets.EyamlKey != ""); l != nil {
		return fmt.Sprintf("eyaml, in %s", l.Pos)
	}
	return ""
}

// firstEyamlLevel returns a level that decrypts values of the code, or nil.
func firstEyamlLevel(e *environment, withModules bool) *level {
	levels := append(readHierarchy(e.HieraConfig, e.hieraConfig, ""), e.levels(withModules)...)
	at := slices.IndexFunc(levels, func(l level) bool { return l.eyaml && !l.readsSecretsFolder() })
	if at < 0 {
		return nil
	}
	return &levels[at]
}

// rules are what hooks/compile.rb enforces.
type rules struct {
	Guard      bool     `json:"guard"`
	Masterless bool     `json:"masterless"` // the site has chosen what puppet apply does
	Ignored    []string `json:"ignored"`    // resource types
	// MasterConfig is set if bridge.yaml names the master's config, which shows that its settings are intended.
	MasterConfig bool `json:"master_config"`
	// UnchosenHiera is a global hiera.yaml that only the bastion's own Puppet brings in.
	UnchosenHiera string `json:"unchosen_hiera,omitempty"`
}

func (a *Action) rules() rules {
	cfg := a.gen.Puppet
	r := rules{Guard: a.place.guarded, Masterless: cfg.Compile == config.OnHost, Ignored: a.exchange.ignored, MasterConfig: cfg.MasterConfig != ""}
	if a.master != nil && !r.MasterConfig && cfg.HieraConfig == "" {
		r.UnchosenHiera = a.master.HieraConfig
	}
	return r
}
