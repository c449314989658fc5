package config

import "time"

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
