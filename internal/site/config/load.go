package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/dustin/go-humanize"

	"bridge/groups"
	"bridge/internal/remote"
	"bridge/internal/remote/route"
	"bridge/internal/system/fspath"
	"bridge/internal/yaml11"
)

// DefaultFile is read unless a flag or $BRIDGE_CONFIG names another. The
// working directory is never searched: a second checkout there would bypass
// the emergency file.
const DefaultFile = "/etc/bridge/bridge.yaml"

// Load reads file, or if that is empty $BRIDGE_CONFIG, or DefaultFile.
func Load(file string) (*Config, error) {
	c, err := defaults(file)
	if err != nil {
		return nil, err
	}
	root, err := yaml11.Read(c.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name another with --config or $BRIDGE_CONFIG, or write one with bridge init", c.File)
	} else if err != nil {
		return nil, err
	}
	if err := root.Decode(c); err != nil {
		return nil, err
	}
	for _, p := range root.Pairs {
		if p.Key.Text == "playbooks" && p.Value.IsEmpty() {
			c.NoPlaybooks = p.Key.Errorf("playbooks is empty; list some, or leave it out to apply the one engine to all hosts")
		}
	}
	c.fillSections()
	eachPath(reflect.ValueOf(c), false, func(path reflect.Value) { path.SetString(c.Abs(path.String())) })
	return c, c.validate(root)
}

// defaults returns the configuration that a file starts from.
func defaults(file string) (*Config, error) {
	file, err := filepath.Abs(cmp.Or(file, os.Getenv("BRIDGE_CONFIG"), DefaultFile))
	if err != nil {
		return nil, err
	}
	return &Config{
		File: file, Forks: 50, Timeout: 30 * time.Minute, Schedule: "*:0/15",
		StateDir: "/var/lib/bridge", LogDir: "/var/log/bridge", Logs: Logs{Keep: 7 * 24 * time.Hour, KeepAudit: 366 * 24 * time.Hour},
		SSH:     SSH{User: "root", HostKeys: "strict", ConnectTimeout: 15 * time.Second, ConfirmWithin: 2 * time.Minute},
		Changed: Changed{MaxAge: time.Hour},
	}, nil
}

// fillSections gives the optional sections their defaults.
func (c *Config) fillSections() {
	if o := c.Inventory.OpenStack; o != nil {
		o.CacheTTL, o.MaxStale = cmp.Or(o.CacheTTL, new(DefaultCacheTTL)), cmp.Or(o.MaxStale, new(DefaultMaxStale))
	}
	for _, e := range c.engines() {
		e.fillDefaults()
	}
}

// Dir returns the folder that relative paths start at.
func (c *Config) Dir() string { return filepath.Dir(c.File) }

// Abs returns a path from bridge.yaml as an absolute one.
func (c *Config) Abs(path string) string {
	if path == "" {
		return ""
	}
	return fspath.Abs(c.Dir(), path)
}

func (c *Config) validate(root *yaml11.Node) error {
	switch {
	case c.Forks < 1:
		return root.Get("forks").Errorf("forks is %d; use 1 or more", c.Forks)
	case c.Timeout <= 0:
		return root.Get("timeout").Errorf("timeout is zero; give a length of time, such as 30m")
	case c.Changed.MaxAge <= 0:
		return root.Get("changed", "max_age").Errorf("max_age is zero; give a length of time, such as 1h")
	case c.SSH.ConnectTimeout < time.Millisecond:
		return root.Get("ssh", "connect_timeout").Errorf("connect_timeout is zero; give a length of time, such as 15s")
	case c.SSH.ConfirmWithin < time.Second:
		return root.Get("ssh", "confirm_within").Errorf("confirm_within leaves no time for a login; give a length of time, such as 2m, or set confirm_login: false in a play")
	case c.SSH.HostKeys != "strict" && c.SSH.HostKeys != "accept-new":
		return root.Get("ssh", "host_keys").Errorf("host_keys is %q; use strict or accept-new, since nothing turns the check off", c.SSH.HostKeys)
	case c.StateDir == "" || c.LogDir == "":
		return root.Errorf("state_dir or log_dir is empty; name a folder, or leave the key out")
	}
	if err := c.Puppet.validate(root.Get("puppet")); err != nil {
		return err
	}
	for _, p := range root.Get("inventory").Pairs {
		if p.Key.Text == "emergency" && c.Inventory.Emergency == "" {
			return p.Key.Errorf("emergency is empty, so no file would disable hosts; name the file, or remove the key")
		}
	}
	if err := route.CheckJump(c.SSH.Jump); err != nil {
		return root.Get("ssh", "jump").Errorf("%w", err)
	}
	for event, reaction := range c.Reactor {
		_, err := groups.ParsePattern(reaction.Limit)
		if reaction.Limit != "" && err != nil {
			return root.Get("reactor", event, "limit").Errorf("%w", err)
		}
	}
	return nil
}

// DecodeYAML reads a file's name, or a mapping with its options.
func (p *Playbook) DecodeYAML(n *yaml11.Node) error {
	if n.Kind == yaml11.Scalar {
		p.File = n.Text
		return nil
	}
	type keys Playbook // without this method
	if err := n.Decode((*keys)(p)); err != nil {
		return err
	}
	if p.File == "" || p.Forks < 0 {
		return n.Errorf("a playbook needs a file, and forks of 1 or more; write {file: NAME.yaml, forks: 1}")
	}
	return nil
}

// A Size is a number of bytes, written as 500MB or 2GiB.
type Size int64

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	*s = Size(bytes)
	if err != nil || *s < 0 {
		return fmt.Errorf("%q is not a size; write one such as 500MB or 2GiB", text)
	}
	return nil
}

// Private returns the configured files and folders that must never ship as
// code, wherever they lie.
func (c *Config) Private() []string {
	paths := append(remote.DefaultIdentities(),
		c.Secrets.Dir, c.Secrets.AgeIdentity, c.Secrets.EyamlKey, c.Secrets.VaultPasswordFile, c.SSH.IdentityFile, c.Notify.MQTT, c.StateDir, c.LogDir)
	for _, e := range c.engines() {
		paths = append(paths, e.Private()...)
	}
	return paths
}
