package site

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/ansible/ansiblecfg"
	"bridge/playbooks"
)

// AnsibleConfigs returns each ansible.cfg that Ansible may have read for a play.
func (g *Generation) AnsibleConfigs(play MatchedPlay) []*ansiblecfg.Config {
	configs, _ := Part(g.Live(), "ansible.cfg for "+play.Dir, func() ([]*ansiblecfg.Config, error) {
		return ansiblecfg.Find(g.Dir(), play.Dir), nil
	})
	return configs
}

// RoleFolders returns the folders in which Ansible would look for a play's role of some name, in its order.
func (g *Generation) RoleFolders(play MatchedPlay, name string) []string {
	dirs := []string{filepath.Join(play.Dir, "roles", name)}
	for _, config := range g.AnsibleConfigs(play) {
		path := cmp.Or(config.Default("roles_path"), "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles")
		for _, dir := range filepath.SplitList(path) {
			dirs = append(dirs, filepath.Join(config.Path(dir), name))
		}
	}
	return append(dirs, filepath.Join(play.Dir, name))
}

// roleVariables returns the folders from which the configured plays may take a role's variables.
func (g *Generation) roleVariables() (dirs []string) {
	for _, play := range g.ConfiguredPlays() {
		if puppet, ok := play.Action.(*playbooks.Puppet); ok && puppet.IsRole {
			for _, role := range g.RoleFolders(play, "puppet") {
				if _, err := os.Stat(role); err == nil {
					dirs = append(dirs, filepath.Join(role, "defaults"), filepath.Join(role, "vars"))
				}
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// StopsAtFailure reports whether ansible.cfg makes one host's failure end a play.
// It is an error if that depends on the folder in which Ansible was started.
func (g *Generation) StopsAtFailure(play MatchedPlay) (bool, error) {
	if play.Ansible == nil {
		return false, nil
	}
	configs := g.AnsibleConfigs(play)
	first, last := configs[0], configs[len(configs)-1]
	stops := first.StopsAtFailure(play.Ansible.Strategy)
	if stops != last.StopsAtFailure(play.Ansible.Strategy) {
		return stops, fmt.Errorf("%s and %s differ in any_errors_fatal or strategy, and Ansible read the one where it was started; "+
			"make them agree, or remove one", first.File, last.File)
	}
	return stops, nil
}
