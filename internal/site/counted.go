package site

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/ansible/template"
	"bridge/inventory"
	"bridge/playbooks"
)

// A weight says what comes of losing a variable.
type weight int

const (
	harmless weight = iota
	doubtful        // the result might be wrong
	wrong
)

// A meaning is what bridge knows of a variable of the puppet role or of a login.
type meaning struct {
	weight weight
	usual  string // the value that asks for what bridge does anyway
}

var roleVariables = map[string]meaning{
	"puppet_noop": {wrong, "false"}, "puppet_environment": {wrong, "production"}, "puppet_extensions": {wrong, ""},
	"manifest": {wrong, ""}, "facts": {wrong, ""}, "certname": {wrong, "{{ ansible_fqdn }}"}, "puppetmaster": {wrong, ""},
	"puppet_timeout": {doubtful, "30m"}, "puppet_debug": {doubtful, "false"}, "show_diff": {doubtful, "false"},
}

// layoutVariables told the role where code and data are, which bridge.yaml now says.
var layoutVariables = []string{
	"puppet_basemodulepath", "puppet_environmentpath", "puppet_environment_basedir", "puppet_hiera_datadir",
	"puppet_data_binding_terminus", "mgmt_hieradata", "mgmt_puppet_module_dir",
}

// Those loginVariables that can choose another machine weigh more than those
// without which the login either works or fails.
var loginVariables = map[string]meaning{
	"ansible_host": {wrong, ""}, "ansible_ssh_host": {wrong, ""}, "ansible_port": {wrong, "22"}, "ansible_ssh_port": {wrong, "22"},
	"ansible_connection": {wrong, "ssh"}, "bridge_jump": {wrong, ""},
	"ansible_ssh_args": {wrong, ""}, "ansible_ssh_common_args": {wrong, ""}, "ansible_ssh_extra_args": {wrong, ""},
	"ansible_user": {doubtful, "root"}, "ansible_ssh_user": {doubtful, "root"}, "ansible_ssh_timeout": {doubtful, ""},
	"ansible_private_key_file": {doubtful, ""}, "ansible_ssh_private_key_file": {doubtful, ""}, "ansible_ssh_executable": {doubtful, "ssh"},
}

// readVariables are those that bridge itself reads, whatever the plays say.
var readVariables = slices.Concat(slices.Sorted(maps.Keys(roleVariables)), slices.Sorted(maps.Keys(loginVariables)), []string{"saltenv", "pillarenv", "cert_ip"})

// counted holds the variables that count for one host in one play.
type counted struct {
	known map[string]meaning
	used  map[string]bool // by a {{ }}
}

func (c counted) has(name string) bool { return c.used[name] || c.known[name].weight != harmless }

// countedIn returns the variables that count for every host of a play.
func countedIn(play MatchedPlay) counted {
	c := counted{map[string]meaning{}, map[string]bool{}}
	if puppet, ok := play.Action.(*playbooks.Puppet); ok {
		own := map[string]bool{
			"puppet_noop": puppet.Noop, "puppet_environment": puppet.Environment != "", "manifest": puppet.Manifest != "", "facts": puppet.Facts != nil,
			"puppet_timeout": play.Timeout != 0, "puppet_debug": puppet.Debug, "show_diff": puppet.ShowDiff,
		}
		for name, m := range roleVariables {
			if !own[name] && (puppet.IsRole || !isCommonName(name)) {
				c.known[name] = m
			}
		}
	}
	if play.isRole() {
		for _, name := range layoutVariables {
			c.known[name] = meaning{weight: doubtful}
		}
		for name := range play.Ansible.Params { // these beat every file
			delete(c.known, name)
		}
	}
	if play.Ansible != nil {
		for _, text := range play.Templates() {
			for _, name := range template.Names(text) {
				c.used[name] = true
			}
		}
	}
	return c
}

// isCommonName reports whether a variable's name could as well be a key of the site's own data.
func isCommonName(name string) bool {
	return !strings.HasPrefix(name, "puppet_") && loginVariables[name].weight == harmless
}

// on returns what counts for one host: its login too, and the variables that its
// values refer to, at any remove.
func (c counted) on(h *inventory.Host) counted {
	c = counted{maps.Clone(c.known), maps.Clone(c.used)}
	if !h.Local {
		maps.Copy(c.known, loginVariables)
	}
	open := slices.AppendSeq(slices.Collect(maps.Keys(c.known)), maps.Keys(c.used))
	for i := 0; i < len(open); i++ {
		for _, name := range template.Names(h.Vars[open[i]]) {
			if !c.used[name] {
				c.used[name], open = true, append(open, name)
			}
		}
	}
	return c
}

// weigh says what comes of a setting that does not reach a host.
func (c counted) weigh(h *inventory.Host, s inventory.Setting) weight {
	if !c.has(s.Name) {
		return harmless
	}
	value, unset := spelling(s.Value), h.Vars[s.Name] == nil
	switch {
	case value == spelling(h.Vars[s.Name]):
		return harmless
	case c.used[s.Name]:
		return wrong
	case unset && (value == c.known[s.Name].usual || isImplied(h, s.Name, value)):
		return harmless
	case unset && strings.HasSuffix(s.Name, "_args") && !reroutes.MatchString(value):
		return doubtful
	}
	return c.known[s.Name].weight
}

// reroutes matches the arguments of ssh that can choose another machine.
var reroutes = regexp.MustCompile(`(?i:proxy|hostname|port)|(^|[\s'"])-[FJp]|\{\{`)

// isImplied reports whether a value only says what holds for a host without it.
func isImplied(h *inventory.Host, name, value string) bool {
	switch name {
	case "ansible_host", "ansible_ssh_host":
		return value == h.Address
	case "certname":
		return value == h.Name
	case "ansible_connection":
		return value == "smart" || strings.HasSuffix(value, "ssh") || strings.HasSuffix(value, "paramiko")
	}
	return false
}

// spelling returns a value as text, with one word for each of Ansible's booleans.
func spelling(value any) string {
	text := fmt.Sprint(value)
	switch lower := strings.ToLower(text); {
	case slices.Contains([]string{"true", "yes", "on", "1"}, lower):
		return "true"
	case slices.Contains([]string{"false", "no", "off", "0"}, lower):
		return "false"
	}
	return text
}
