// Package ansiblecfg reads the ansible.cfg that Ansible would use. bridge takes
// any_errors_fatal, strategy and roles_path from it, and reads the rest only to say
// where it would differ from Ansible.
package ansiblecfg

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/ansible/ini"
	"bridge/internal/system/fspath"
	"bridge/internal/text/textfile"
)

// A Config is one ansible.cfg.
type Config struct {
	File   string // empty if there is none
	values map[[2]string]string
}

// Find reads the first ansible.cfg in Ansible's order. Ansible may have been started in
// any of dirs, so Find returns the file of each. If there is none, it returns one empty Config.
func Find(dirs ...string) []*Config {
	named := os.Getenv("ANSIBLE_CONFIG")
	info, err := os.Stat(named)
	if err == nil && info.IsDir() {
		named = filepath.Join(named, "ansible.cfg")
	}
	var current []string
	for _, dir := range dirs {
		if file := filepath.Join(dir, "ansible.cfg"); !slices.Contains(current, file) {
			current = append(current, file)
		}
	}
	home, _ := os.UserHomeDir()
	for _, files := range [][]string{{named}, current, {filepath.Join(home, ".ansible.cfg")}, {"/etc/ansible/ansible.cfg"}} {
		var configs []*Config
		for _, file := range files {
			if text, err := textfile.Read(file); err == nil {
				configs = append(configs, &Config{File: file, values: ini.Settings(text)})
			}
		}
		if configs != nil {
			return configs
		}
	}
	return []*Config{{}}
}

// StopsAtFailure reports whether one host's failure ends a play. strategy is the play's own, or "".
func (c *Config) StopsAtFailure(strategy string) bool {
	strategy = strings.TrimPrefix(cmp.Or(strategy, c.Default("strategy")), "ansible.builtin.")
	return IsTrue(c.Default("any_errors_fatal")) && strategy != "free" && strategy != "host_pinned"
}

// MergesMappings reports whether Ansible merges a mapping that is set twice, and does not replace it.
func (c *Config) MergesMappings() bool { return c.Get("defaults", "hash_behaviour") == "merge" }

// Get returns a setting, or "" if the file lacks it.
func (c *Config) Get(section, key string) string { return c.values[[2]string{section, key}] }

// Default returns a setting of the section defaults. As in Ansible, the
// environment variable ANSIBLE_KEY wins over the file.
func (c *Config) Default(key string) string {
	return cmp.Or(os.Getenv("ANSIBLE_"+strings.ToUpper(key)), c.Get("defaults", key))
}

// Path returns the file or folder that a setting names. A relative one starts beside the file.
func (c *Config) Path(path string) string {
	return fspath.Abs(filepath.Dir(c.File), os.ExpandEnv(path))
}

// IsTrue reads a boolean as Ansible does.
func IsTrue(text string) bool {
	return slices.Contains([]string{"true", "yes", "on", "y", "t", "1"}, strings.ToLower(text))
}

// IsFalse reports whether a text is one of Ansible's words for false. Other texts are neither.
func IsFalse(text string) bool {
	return slices.Contains([]string{"false", "no", "off", "n", "f", "0"}, strings.ToLower(text))
}
