package config

import "bridge/internal/text/yaml11"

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
