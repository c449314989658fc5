// Package ansiblecfg reads the ansible.cfg that Ansible would use. bridge takes
// any_errors_fatal and strategy from it, and reads the rest only to say where the
// two would differ.
package ansiblecfg

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/textfile"
)

// A Config is one ansible.cfg.
type Config struct {
	File   string // empty if there is none
	values map[[2]string]string
}

// Find reads the first file in Ansible's order, with dir as the current folder.
func Find(dir string) *Config {
	named := os.Getenv("ANSIBLE_CONFIG")
	info, err := os.Stat(named)
	if err == nil && info.IsDir() {
		named = filepath.Join(named, "ansible.cfg")
	}
	home, _ := os.UserHomeDir()
	for _, file := range []string{named, filepath.Join(dir, "ansible.cfg"), filepath.Join(home, ".ansible.cfg"), "/etc/ansible/ansible.cfg"} {
		if text, err := textfile.Read(file); err == nil {
			return &Config{File: file, values: parse(string(text))}
		}
	}
	return &Config{}
}

// Get returns a setting, or "" if the file lacks it.
func (c *Config) Get(section, key string) string { return c.values[[2]string{section, key}] }

// Default returns a setting of the section defaults. As in Ansible, the
// environment variable ANSIBLE_KEY wins over the file.
func (c *Config) Default(key string) string {
	return cmp.Or(os.Getenv("ANSIBLE_"+strings.ToUpper(key)), c.Get("defaults", key))
}

// Path returns the file or folder that a setting names. A relative one starts beside the file.
func (c *Config) Path(path string) string {
	path = os.ExpandEnv(path)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	} else if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.File), path)
}

// IsTrue reads a boolean as Ansible does.
func IsTrue(text string) bool {
	return slices.Contains([]string{"true", "yes", "on", "y", "t", "1"}, strings.ToLower(text))
}

var (
	comment = regexp.MustCompile(`^\s*#.*|(^|\s);.*`)
	header  = regexp.MustCompile(`^\[(.+)\]`)
	setting = regexp.MustCompile(`^([^=:]+?)\s*[=:]\s*(.*)`)
)

// parse follows Python's configparser, in which an indented line continues a value.
func parse(text string) map[[2]string]string {
	values := map[[2]string]string{}
	var section, key string
	keyIndent := 0
	for line := range strings.Lines(text) {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		if key != "" && indent > keyIndent {
			name := [2]string{section, key}
			values[name] = strings.TrimSpace(values[name] + " " + line)
		} else if m := header.FindStringSubmatch(line); m != nil {
			section, key = m[1], ""
		} else if m := setting.FindStringSubmatch(line); m != nil {
			key, keyIndent = strings.ToLower(m[1]), indent
			values[[2]string{section, key}] = m[2]
		}
	}
	return values
}
