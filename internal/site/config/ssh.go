package config

import "time"

// SSH says how to log in.
type SSH struct {
	User           string        `yaml:"user"`
	IdentityFile   string        `yaml:"identity_file" path:""`
	KnownHosts     string        `yaml:"known_hosts" path:""`
	HostKeys       string        `yaml:"host_keys"`
	Config         string        `yaml:"config" path:""`
	Jump           string        `yaml:"jump"`
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
	ConfirmWithin  time.Duration `yaml:"confirm_within"`
}
