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

	"bridge/internal/text/textfile"
)

// A Config is one ansible.cfg.
type Config struct {
	File   string // empty if there is none
	values map[[2]string]string
}

// Find reads the first file in Ansible's order. Its current folder may have been any
// of dirs, so each of their files comes. There is always one Config, which may be empty.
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
				configs = append(configs, &Config{File: file, values: parse(string(text))})
			}
		}
		if configs != nil {
			return configs
		}
	}
	return []*Config{{}}
}

// StopsAtFailure reports whether one host's failure ends a play that has a strategy, or "".
func (c *Config) StopsAtFailure(strategy string) bool {
	strategy = strings.TrimPrefix(cmp.Or(strategy, c.Default("strategy")), "ansible.builtin.")
	return IsTrue(c.Default("any_errors_fatal")) && strategy != "free" && strategy != "host_pinned"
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

// IsFalse reports whether a text is one of Ansible's words for false. Other texts are neither.
func IsFalse(text string) bool {
	return slices.Contains([]string{"false", "no", "off", "n", "f", "0"}, strings.ToLower(text))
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
