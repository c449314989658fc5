// Package config reads bridge.yaml.
package config

import "time"

// Config is bridge.yaml. docs/configuration.md describes each key. The path
// tag marks a value that starts at the file's folder; Load makes it absolute.
type Config struct {
	File string // where it was read from

	Inventory Inventory           `yaml:"inventory"`
	SSH       SSH                 `yaml:"ssh"`
	Secrets   Secrets             `yaml:"secrets"`
	Puppet    *Puppet             `yaml:"puppet"`
	Salt      *Salt               `yaml:"salt"`
	Playbooks []Playbook          `yaml:"playbooks"`
	Forks     int                 `yaml:"forks"`
	Timeout   time.Duration       `yaml:"timeout"`
	StateDir  string              `yaml:"state_dir" path:""`
	LogDir    string              `yaml:"log_dir" path:""`
	Logs      Logs                `yaml:"logs"`
	Schedule  string              `yaml:"schedule"`
	Reactor   map[string]Reaction `yaml:"reactor"`
	Notify    Notify              `yaml:"notify"`
}

// Inventory says where hosts come from.
type Inventory struct {
	OpenStack       *OpenStack `yaml:"openstack"`
	Sources         []string   `yaml:"sources" path:""`
	Emergency       string     `yaml:"emergency" path:""`
	GeneratedGroups string     `yaml:"generated_groups" path:""`
}

// OpenStack says which clouds to list. After Load no pointer in it is nil.
type OpenStack struct {
	CloudsFile string         `yaml:"clouds_file" path:""`
	Clouds     []string       `yaml:"clouds"`
	CacheTTL   *time.Duration `yaml:"cache_ttl"`
	MaxStale   *time.Duration `yaml:"max_stale"`
}

// SSH says how to log in.
type SSH struct {
	User           string        `yaml:"user"`
	IdentityFile   string        `yaml:"identity_file" path:""`
	KnownHosts     string        `yaml:"known_hosts" path:""`
	HostKeys       string        `yaml:"host_keys"`
	Jump           string        `yaml:"jump"`
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
}

// Secrets says where secrets are and how to decrypt them.
type Secrets struct {
	Dir              string   `yaml:"dir" path:""`
	AgeIdentity      string   `yaml:"age_identity" path:""`
	EyamlKey         string   `yaml:"eyaml_key" path:""`
	PublicKeys       []string `yaml:"public_keys"`
	TrustCloudGroups bool     `yaml:"trust_cloud_groups"`
}

// Puppet says where Puppet's code is.
type Puppet struct {
	Code        string   `yaml:"code" path:""`
	Manifest    string   `yaml:"manifest"`
	Modules     []string `yaml:"modules" path:""`
	HieraConfig string   `yaml:"hiera_config" path:""`
}

// Salt says where Salt's states and data are.
type Salt struct {
	FileRoots     []string `yaml:"file_roots" path:""`
	PillarRoots   []string `yaml:"pillar_roots" path:""`
	TrustedGrains []string `yaml:"trusted_grains"`
	Python        string   `yaml:"python"`
	Reclass       *Reclass `yaml:"reclass"`
}

// A Playbook is an entry of the playbooks list.
type Playbook struct {
	File     string        `yaml:"file" path:""`
	Required bool          `yaml:"required"`
	Forks    int           `yaml:"forks"`
	Timeout  time.Duration `yaml:"timeout"`
}

// Logs says how long runs are kept.
type Logs struct {
	Keep    time.Duration `yaml:"keep"`
	MaxSize Size          `yaml:"max_size"`
}

// A Reaction is what an event runs.
type Reaction struct {
	Playbooks []string `yaml:"playbooks" path:""`
	Limit     string   `yaml:"limit"`
}

// Notify says who hears about runs.
type Notify struct {
	MQTT       string `yaml:"mqtt" path:""`
	Prometheus string `yaml:"prometheus" path:""`
}
