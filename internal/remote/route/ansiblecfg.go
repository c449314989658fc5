package route

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"bridge/internal/ansible/ansiblecfg"
	"bridge/inventory"
)

// changesLogin matches the arguments of ssh that choose a machine, a user or a key.
var changesLogin = regexp.MustCompile(`(?i:proxyjump|proxycommand|identityfile|certificatefile)|(?i:\b|-o)(?i:hostname|user|port)[\s=]|(^|[\s'"])-[FJilp]`)

func argumentsAreHarmless(value string, _ *Route) bool { return !changesLogin.MatchString(value) }

// ansibleSettings are the settings of ansible.cfg that change a login.
var ansibleSettings = []struct {
	section, key string
	variables    []string // any of these beats the setting
	// harmless reports whether the route is what the setting asks for anyway.
	harmless func(value string, r *Route) bool
}{
	{"defaults", "remote_user", []string{"ansible_user", "ansible_ssh_user"}, func(user string, r *Route) bool { return user == r.User }},
	{"defaults", "remote_port", []string{"ansible_port", "ansible_ssh_port"}, func(port string, r *Route) bool { return port == r.Port }},
	{"defaults", "private_key_file", []string{"ansible_private_key_file", "ansible_ssh_private_key_file"}, func(key string, r *Route) bool {
		return slices.ContainsFunc(r.Keys.Files, func(file string) bool { return path.Base(file) == path.Base(key) })
	}},
	{"defaults", "transport", []string{"ansible_connection"}, func(plugin string, _ *Route) bool { return isSSHPlugin(plugin) }},
	{"ssh_connection", "ssh_executable", []string{"ansible_ssh_executable"}, func(program string, _ *Route) bool { return path.Base(program) == "ssh" }},
	{"ssh_connection", "ssh_args", []string{"ansible_ssh_args"}, argumentsAreHarmless},
	{"ssh_connection", "ssh_common_args", []string{"ansible_ssh_common_args"}, argumentsAreHarmless},
	{"ssh_connection", "ssh_extra_args", []string{"ansible_ssh_extra_args"}, argumentsAreHarmless},
}

// unusedAnsibleSettings returns a note for each setting of ansible.cfg that would make Ansible log
// in to a host differently from its route.
func unusedAnsibleSettings(config *ansiblecfg.Config, h *inventory.Host, r *Route) (notes []string) {
	isSet := func(name string) bool { return h.Vars[name] != nil }
	for _, s := range ansibleSettings {
		value := config.Get(s.section, s.key)
		if value != "" && !slices.ContainsFunc(s.variables, isSet) && !s.harmless(value, r) {
			notes = append(notes, fmt.Sprintf("%s in %s is ignored; set %s for the group all, which both Ansible and bridge read", s.key, config.File, s.variables[0]))
		}
	}
	return notes
}
