// Package role reads the folder of Ansible's puppet role. bridge does the work of the
// published role itself, so it takes the folder's variables, and refuses any further work.
package role

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/playbooks"
)

// A Role is the folder in which Ansible would find the role. It is empty if there is
// no such folder, and for a play without the role.
type Role struct {
	Dir            string
	Defaults, Vars map[string]any // they lose to a host's variables, and beat them
}

// Read returns a Puppet play's role, which is the same at every ref.
func Read(g *site.Generation, play site.MatchedPlay) (Role, error) {
	if !play.Action.(*playbooks.Puppet).IsRole {
		return Role{}, nil
	}
	return site.Part(g.Live(), "puppet role for "+play.Dir, func() (r Role, err error) {
		if r.Dir = find(g, play); r.Dir == "" {
			return r, nil
		}
		if err := checkWork(r.Dir); err != nil {
			return r, err
		}
		if r.Defaults, err = g.Fleet.ReadVariables(mainFiles(r.Dir, "defaults")...); err != nil {
			return r, err
		}
		r.Vars, err = g.Fleet.ReadVariables(mainFiles(r.Dir, "vars")...)
		return r, err
	})
}

// HostsOwnName is the published role's default for certname.
const HostsOwnName = "{{ ansible_fqdn }}"

// publishedDefaults are those of the published role's defaults that bridge has settings of its own for.
var publishedDefaults = map[string]string{"puppet_environment": "production", "puppet_timeout": "30m"}

// OnlyPresets reports whether a host has a variable only as the published role's default.
// That is no choice of the site's, so it must not beat bridge.yaml or the host's puppet.conf.
func (r Role) OnlyPresets(h *inventory.Host, name string) bool {
	return h.Vars[name] == nil && r.Vars[name] == nil && fmt.Sprint(r.Defaults[name]) == publishedDefaults[name]
}

// InInventory is the place of a variable that only the inventory sets.
const InInventory = "the inventory"

// PlaceOf returns, for a message, where a host's variable gets its value in a play with the role.
func (r Role) PlaceOf(scope *site.Scope, h *inventory.Host, name string) string {
	if r.Vars[name] != nil {
		return plain.Some(mainFiles(r.Dir, "vars"))
	}
	if file := scope.FileOf(h, name); file != "" {
		return file
	}
	if h.Vars[name] == nil && r.Defaults[name] != nil {
		return plain.Some(mainFiles(r.Dir, "defaults"))
	}
	return InInventory
}

// find returns the first folder in Ansible's order that holds the role, or "".
func find(g *site.Generation, play site.MatchedPlay) string {
	for _, dir := range g.RoleFolders(play, "puppet") {
		if slices.ContainsFunc([]string{"tasks", "defaults", "vars", "meta"}, func(part string) bool { return len(mainFiles(dir, part)) > 0 }) {
			return dir
		}
	}
	return ""
}

// mainFiles returns the files that Ansible reads first in one part of a role.
func mainFiles(dir, part string) (files []string) {
	for _, name := range []string{"main.yml", "main.yaml", "main.json", "main"} {
		path := filepath.Join(dir, part, name)
		info, err := os.Stat(path)
		if err != nil {
			continue
		} else if !info.IsDir() {
			return []string{path}
		}
		files = append(files, yamlFiles(path)...) // a folder stands for its files
	}
	return files
}

// yamlFiles returns the files under a folder that Ansible would read as YAML.
func yamlFiles(dir string) (files []string) {
	// The slash makes WalkDir follow a link to a folder.
	_ = filepath.WalkDir(dir+"/", func(file string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && slices.Contains([]string{".yml", ".yaml", ".json"}, filepath.Ext(file)) {
			files = append(files, file)
		}
		return nil
	})
	return files
}
