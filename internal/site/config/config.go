// Package config reads bridge.yaml.
package config

import "time"

// Config is bridge.yaml. docs/configuration.md describes each key. The path
// tag marks a value that starts at the file's folder; Load makes it absolute.
type Config struct {
	File string // where it was read from
	// NoPlaybooks is set if the key playbooks is there and lists none. That stops a run, but no other command.
	NoPlaybooks error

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
	Changed   Changed             `yaml:"changed"`
	Git       Git                 `yaml:"git"`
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
	// KeepAudit is how long the audit trail is kept. Keep and MaxSize do not apply to it.
	KeepAudit time.Duration `yaml:"keep_audit"`
}

// A Reaction is what an event runs.
type Reaction struct {
	Playbooks []string `yaml:"playbooks" path:"" ifempty:"name some, or leave it out for every playbook"`
	Limit     string   `yaml:"limit" ifempty:"give a pattern, or leave it out for every host"`
	Changed   bool     `yaml:"changed"`
}

// Notify says who hears about runs.
type Notify struct {
	MQTT       string `yaml:"mqtt" path:""`
	Prometheus string `yaml:"prometheus" path:""`
}
