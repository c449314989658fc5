package playbooks

import (
	"slices"
	"strconv"
	"time"

	"bridge/internal/yaml11"
)

// Ansible is what a play in Ansible's form says beyond its action.
type Ansible struct {
	Strategy string
	// Params are the variables that the play gives its role, whether or not bridge acts on them.
	Params map[string]any
}

// readAnsible collects the strategy and the role's parameters from a play as it is written.
func readAnsible(n *yaml11.Node) *Ansible {
	a := &Ansible{Strategy: n.Get("strategy").Text, Params: map[string]any{}}
	role := n.Get("roles")
	if len(role.Items) > 0 {
		role = role.Items[0]
	}
	for _, p := range slices.Concat(n.Pairs, role.Pairs) {
		if slices.Contains(switchKeys, p.Key.Text) || slices.Contains(role.Pairs, p) && p.Key.Text != "role" {
			a.Params[p.Key.Text] = p.Value.Value()
		}
	}
	return a
}

var (
	// switchKeys tell Ansible's puppet role what to copy and configure.
	switchKeys = []string{"manage_config", "puppet_reports", "futureparser", "copy_hieradata", "copy_puppet", "manifest_base", "facter_basename"}
	// ignoredKeys are accepted in an Ansible play or its puppet role, and are no part of its action.
	ignoredKeys = append([]string{"strategy", "gather_facts"}, switchKeys...)
)

// fromAnsible returns a play or role without its ignored keys, and refuses the
// keys that only Ansible can carry out.
func fromAnsible(n *yaml11.Node) (*yaml11.Node, error) {
	kept := *n
	kept.Pairs = nil
	for _, p := range n.Pairs {
		switch key := p.Key.Text; key {
		case "tasks", "pre_tasks", "post_tasks", "handlers":
			return nil, p.Key.Errorf("bridge does not run Ansible %s; use a run play for a command, a files play for secret files, or move the work into puppet or salt", key)
		case "become", "become_user", "remote_user":
			return nil, p.Key.Errorf("bridge always works as root; remove %s, and set ssh.user or ansible_user to log in as someone else", key)
		case "vars", "vars_files":
			return nil, p.Key.Errorf("a play has no %s; put them in the inventory, or under facts for Puppet", key)
		case "include", "import_playbook":
			return nil, p.Key.Errorf("a playbook cannot include another; list both under playbooks in bridge.yaml")
		default:
			if !slices.Contains(ignoredKeys, key) {
				kept.Pairs = append(kept.Pairs, p)
			}
		}
	}
	return &kept, nil
}

// A puppetRole is an entry of an Ansible play's roles.
type puppetRole struct {
	Role        string         `yaml:"role"`
	Manifest    string         `yaml:"manifest"`
	Facts       map[string]any `yaml:"facts"`
	Timeout     roleTimeout    `yaml:"puppet_timeout"`
	Environment string         `yaml:"puppet_environment"`
	Noop        bool           `yaml:"puppet_noop"`
	Debug       bool           `yaml:"puppet_debug"`
	ShowDiff    bool           `yaml:"show_diff"`
}

func (r *puppetRole) DecodeYAML(n *yaml11.Node) error {
	name := n
	if n.Kind == yaml11.Map {
		name = n.Get("role")
	}
	if name.Text != "puppet" {
		return name.Errorf("bridge cannot run the Ansible role %q, only puppet; use a run, files, puppet or salt play", name.Text)
	}
	if n.Kind != yaml11.Map {
		return nil
	}
	n, err := fromAnsible(n)
	if err == nil {
		n, err = fromJinja(n, false)
	}
	if err != nil {
		return err
	}
	type keys puppetRole // a type without this method, so that Decode does not call it again
	return n.Decode((*keys)(r))
}

func (r *puppetRole) action() *Puppet {
	return &Puppet{Manifest: r.Manifest, Environment: r.Environment, Facts: r.Facts, Noop: r.Noop, Debug: r.Debug, ShowDiff: r.ShowDiff, IsRole: true}
}

// A roleTimeout is what Ansible's role passes to timeout(1), so a bare number is seconds.
type roleTimeout time.Duration

func (t *roleTimeout) DecodeYAML(n *yaml11.Node) error {
	if seconds, err := strconv.ParseUint(n.Text, 10, 31); err == nil {
		*t = roleTimeout(time.Duration(seconds) * time.Second)
		return nil
	}
	return n.Decode((*time.Duration)(t))
}
