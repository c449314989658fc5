package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"bridge/internal/code/checkout"
	"bridge/internal/code/refs"
	"bridge/internal/text/suggest"
	"bridge/internal/yaml11"
	"bridge/playbooks"
)

// The values of Puppet.Compile.
const (
	OnBastion = "bastion"
	OnHost    = "host"
)

// PuppetVariables are the host variables that a Puppet play reads. They are those of Ansible's puppet role.
var PuppetVariables = []string{
	"certname", "facts", "manifest", "puppet_debug", "puppet_environment", "puppet_extensions", "puppet_noop", "puppet_timeout", "puppetmaster", "show_diff",
}

// Puppet says where Puppet's code is, and where it is compiled.
type Puppet struct {
	Code         string   `yaml:"code" path:""`
	Environments string   `yaml:"environments" path:""` // a folder of control repositories, in place of Code
	ENC          string   `yaml:"enc" path:""`
	TrustedFacts []string `yaml:"trusted_facts"`
	Manifest     string   `yaml:"manifest"`
	Modules      []string `yaml:"modules" path:""`
	HieraConfig  string   `yaml:"hiera_config" path:""`
	Exports      Exports  `yaml:"exports"`

	Compile      string `yaml:"compile"`
	MasterConfig string `yaml:"master_config" path:""`
	CompileUser  string `yaml:"compile_user"`
	Compilers    int    `yaml:"compilers"`
}

func (p *Puppet) validate(section *yaml11.Node) error {
	switch {
	case p == nil:
	case p.Code != "" && p.Environments != "":
		return section.Get("environments").Errorf("puppet has both code and environments; remove code, which is for a site with one environment")
	case p.Compile != "" && p.Compile != OnBastion && p.Compile != OnHost:
		return section.Get("compile").Errorf("compile is %q; use bastion for what a master does, or host for masterless puppet apply", p.Compile)
	case p.Compilers < 1 && section.Get("compilers").Kind != yaml11.Null:
		return section.Get("compilers").Errorf("compilers is %d; use 1 or more, or leave it out for one on each core", p.Compilers)
	case p.Compile == OnHost && p.MasterConfig != "":
		return section.Get("master_config").Errorf("master_config is read only by a compile on the bastion; set compile: bastion, or remove it")
	case p.Compile == OnHost && p.Exports.HasGrant():
		return section.Get("exports").Errorf("exported resources need a compile on the bastion; set compile: bastion, or write exports: ignore")
	}
	return nil
}

func (p *Puppet) fillDefaults() {
	if p.Environments == "" {
		p.Code = cmp.Or(p.Code, "/opt/system-config")
	}
}

func (*Puppet) action() playbooks.Action { return &playbooks.Puppet{} }
func (p *Puppet) mainCode() []string     { return []string{cmp.Or(p.Code, p.Environments)} }
func (*Puppet) otherPaths() []string     { return nil }

// Private returns nothing, since the engine finds the private files within its code.
func (*Puppet) Private() []string { return nil }

func (p *Puppet) moved(move func(path string) string) *Puppet {
	if p == nil {
		return nil
	}
	moved := *p
	moved.Code, moved.Environments, moved.HieraConfig, moved.Modules = move(p.Code), move(p.Environments), move(p.HieraConfig), nil
	for _, dir := range p.Modules {
		moved.Modules = append(moved.Modules, move(dir))
	}
	return &moved
}

func (p *Puppet) hasEnvironments() bool { return p != nil && p.Environments != "" }

// DeployedCheckout returns the checkout of the main environment, if the environments
// were deployed as checkouts of their own. p may be nil.
func (p *Puppet) DeployedCheckout(ctx context.Context) (_ checkout.Checkout, found bool) {
	if !p.hasEnvironments() {
		return checkout.Checkout{}, false
	}
	return refs.Deployed(ctx, p.Environments)
}

// DeployedFrom returns the folder of environments if a repository is the one that they
// were deployed from, so that a ref of it takes the place of each. p may be nil.
func (p *Puppet) DeployedFrom(r *refs.Repository) (environments string, found bool) {
	if !p.hasEnvironments() || r.HoldsAny([]string{p.Environments}) || !r.IsControlRepository() {
		return "", false
	}
	return p.Environments, true
}

// CheckEnvironment refuses a value of --environment that is not deployed. p may be nil.
func (p *Puppet) CheckEnvironment(name string) error {
	if name == "" {
		return nil
	}
	if !p.hasEnvironments() {
		return errors.New("--environment names a folder of puppet.environments, which bridge.yaml does not set; to try a branch, use --ref")
	}
	entries, err := os.ReadDir(p.Environments)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if err == nil && !slices.Contains(names, name) {
		err = fmt.Errorf("%s has no environment %s; %s", p.Environments, name, suggest.Or(name, names, "deploy it, or choose another"))
	}
	return err
}
