package config

import (
	"slices"
	"time"
)

// EngineVariables are the host variables that some engine reads, whatever the plays say.
var EngineVariables = slices.Concat(PuppetVariables, []string{"saltenv", "pillarenv", "cert_ip"})

// Inventory says where hosts come from.
type Inventory struct {
	OpenStack       *OpenStack `yaml:"openstack"`
	Sources         []string   `yaml:"sources" path:""`
	Emergency       string     `yaml:"emergency" path:""`
	GeneratedGroups string     `yaml:"generated_groups" path:""`
	Scripts         Scripts    `yaml:"scripts"`
}

// Scripts holds the limits of inventory scripts.
type Scripts struct {
	Timeout  time.Duration  `yaml:"timeout"`   // a minute if zero
	MaxStale *time.Duration `yaml:"max_stale"` // a day if nil
}

// OpenStack says which clouds to list. After Load no pointer in it is nil.
type OpenStack struct {
	CloudsFile string         `yaml:"clouds_file" path:""`
	Clouds     []string       `yaml:"clouds"`
	CacheTTL   *time.Duration `yaml:"cache_ttl"`
	MaxStale   *time.Duration `yaml:"max_stale"`
}

// How long a listing is reused, and how long it may stand in for one that fails.
const (
	DefaultCacheTTL = 5 * time.Minute
	DefaultMaxStale = 24 * time.Hour
)
