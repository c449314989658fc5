package site

import (
	"fmt"

	"bridge/internal/ansible/ansiblecfg"
)

// AnsibleConfigs returns each ansible.cfg that Ansible may have read for a play.
func (g *Generation) AnsibleConfigs(play MatchedPlay) []*ansiblecfg.Config {
	configs, _ := Part(g.Live(), "ansible.cfg for "+play.Dir, func() ([]*ansiblecfg.Config, error) {
		return ansiblecfg.Find(g.Dir(), play.Dir), nil
	})
	return configs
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
