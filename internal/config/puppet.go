package config

// Puppet says where Puppet's code is.
type Puppet struct {
	Code        string   `yaml:"code" path:""`
	Manifest    string   `yaml:"manifest"`
	Modules     []string `yaml:"modules" path:""`
	HieraConfig string   `yaml:"hiera_config" path:""`
	Exports     Exports  `yaml:"exports"`
}
