package config

// Puppet says where Puppet's code is.
type Puppet struct {
	Code         string   `yaml:"code" path:""`
	Environments string   `yaml:"environments" path:""` // a folder of control repositories, in place of Code
	ENC          string   `yaml:"enc" path:""`
	TrustedFacts []string `yaml:"trusted_facts"`
	Manifest     string   `yaml:"manifest"`
	Modules      []string `yaml:"modules" path:""`
	HieraConfig  string   `yaml:"hiera_config" path:""`
	Exports      Exports  `yaml:"exports"`
}
