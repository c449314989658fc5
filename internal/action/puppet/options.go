package puppet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"bridge/internal/action/puppet/role"
	"bridge/internal/ansible/ansiblecfg"
	"bridge/internal/ansible/template"
	"bridge/internal/site/config"
	"bridge/internal/system/program"
	"bridge/inventory"
	"bridge/playbooks"
)

// options are what the play and a host's variables say about its run. The variables
// are those of Ansible's puppet role. As in Ansible, the play's own options beat them.
type options struct {
	certname, environment, manifest string
	noop, debug, diff               bool
	timeout                         time.Duration
	extensions                      map[string]any
}

// variables reads a host's variables as a play sees them, and keeps the first error.
type variables struct {
	host    *inventory.Host
	vars    template.Vars
	placeOf func(name string) string
	err     error
}

func (a *Action) variables(h *inventory.Host) *variables {
	seen, err := a.Scope.Host(h)
	return &variables{
		host: seen, vars: a.Vars(h), err: cmp.Or(err, seen.Locked(config.PuppetVariables...)),
		placeOf: func(name string) string { return a.role.PlaceOf(a.Scope, h, name) },
	}
}

// flags returns the variables that decide one of a host's flags, which are usually v.
// A role entry that turns a flag off beats every file but the inventory's.
func (a *Action) flags(h *inventory.Host, v *variables, name string) *variables {
	if a.Play.IsRole && a.play.Ansible.Params[name] != nil {
		return &variables{host: h, placeOf: func(string) string { return role.InInventory }}
	}
	return v
}

func (v *variables) fail(name, problem string) {
	whole, _, _ := strings.Cut(name, ".")
	v.err = cmp.Or(v.err, fmt.Errorf("the variable %s %s; correct it in %s", name, problem, v.placeOf(whole)))
}

func (v *variables) text(name string) string {
	if _, isText := v.host.Vars[name].(string); !isText {
		return v.scalar(name, v.host.Vars[name])
	}
	text, err := v.host.Filled(name)
	v.err = cmp.Or(v.err, err)
	return text
}

func (v *variables) scalar(name string, value any) string {
	switch value.(type) {
	case nil:
		return ""
	case []any, map[string]any:
		v.fail(name, "is not a single value")
		return ""
	}
	return fmt.Sprint(value)
}

// flag reads a boolean as Ansible does.
func (v *variables) flag(name string) bool {
	text := v.text(name)
	if text != "" && !ansiblecfg.IsTrue(text) && !ansiblecfg.IsFalse(text) {
		v.fail(name, "is neither true nor false")
	}
	return ansiblecfg.IsTrue(text)
}

func (v *variables) mapping(name string) map[string]any {
	value := v.vars(name)
	if err, failed := value.(error); failed {
		v.err = cmp.Or(v.err, err)
	}
	mapping, ok := value.(map[string]any)
	if !ok && v.host.Vars[name] != nil {
		v.fail(name, "is not a mapping")
	}
	return mapping
}

// duration reads an argument of timeout(1), in which a bare number is seconds.
func (v *variables) duration(name string) time.Duration {
	text := v.text(name)
	if text == "" {
		return 0
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		v.fail(name, "is not a length of time, such as 30m")
	}
	return max(0, length)
}

func (a *Action) optionsOf(h *inventory.Host) (options, error) {
	v := a.variables(h)
	flag := func(name string) bool {
		from := a.flags(h, v, name)
		on := from.flag(name)
		v.err = cmp.Or(v.err, from.err)
		return on
	}
	o := options{
		certname: h.Name, environment: a.Play.Environment, manifest: a.Play.Manifest,
		noop:  a.Noop || a.Play.Noop || flag("puppet_noop"),
		debug: a.engine.Debug || a.Play.Debug || flag("puppet_debug"),
		diff:  a.Diff || a.Play.ShowDiff || flag("show_diff"), extensions: map[string]any{},
	}
	withoutRole, _ := a.unlayered.Host(h) // v has the error
	if o.environment == "" && !a.role.OnlyPresets(withoutRole, "puppet_environment") {
		o.environment = v.text("puppet_environment")
	}
	if o.manifest == "" {
		o.manifest = v.text("manifest")
	}
	if a.play.Timeout == 0 && !a.role.OnlyPresets(withoutRole, "puppet_timeout") {
		o.timeout = v.duration("puppet_timeout")
	}
	if a.Play.IsRole && h.Name == inventory.Localhost {
		o.certname = bastionName()
	}
	// In a play without the role, a variable with so common a name may mean anything.
	if a.Play.IsRole && (h.Vars["certname"] != nil || v.host.Var("certname") != role.HostsOwnName) {
		o.certname = cmp.Or(v.text("certname"), o.certname)
	}
	o.certname = strings.ToLower(o.certname)
	for name, value := range v.mapping("puppet_extensions") {
		o.extensions[name] = v.scalar("puppet_extensions."+name, value) // a certificate holds only text
	}
	if a.Play.IsRole && v.host.Vars["puppetmaster"] != nil {
		return o, fmt.Errorf("the variable puppetmaster asks for a run against a master, and bridge runs puppet apply; remove it from %s", v.placeOf("puppetmaster"))
	}
	return o, v.err
}

// factsOf returns the play's facts for a host. If the play has none, it returns the
// host variable named facts. After an error, the facts that failed are nil.
func (a *Action) factsOf(h *inventory.Host) (map[string]any, error) {
	v := a.variables(h)
	facts := map[string]any{}
	if a.Play.Facts == nil {
		for name, value := range v.mapping("facts") {
			facts[strings.ToLower(name)] = value // as Facter does
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.Play.Facts)) {
		value, err := template.Value(a.Play.Facts[name], v.vars)
		facts[strings.ToLower(name)], v.err = value, cmp.Or(v.err, err)
	}
	return facts, v.err
}

// bastionName returns the name by which Puppet knows the bastion when it is given no certname.
var bastionName = sync.OnceValue(func() string {
	full, _ := program.Command{Args: []string{"hostname", "--fqdn"}, Dir: "/", Timeout: programTimeout}.Output(context.Background())
	short, _ := os.Hostname()
	return cmp.Or(strings.TrimSpace(string(full)), short)
})

// timeouts returns, by host ID, the timeouts that variables give the play's hosts.
func (a *Action) timeouts() map[string]time.Duration {
	timeouts := map[string]time.Duration{}
	for _, h := range a.play.Targets {
		if o, _ := a.optionsOf(h); o.timeout > 0 {
			timeouts[h.ID] = o.timeout
		}
	}
	return timeouts
}

// tags returns the tags to apply and those to skip. The flag's tags replace the play's.
func (a *Action) tags() (only, skipped playbooks.Tags) {
	only = a.engine.Tags
	if len(only) == 0 {
		only = a.Play.Tags
	}
	return only, append(append(skipped, a.Play.SkipTags...), a.engine.SkipTags...)
}

// warnUnused names the role's variables that a host has and that do nothing.
func (a *Action) warnUnused(h *inventory.Host) {
	a.role.WarnReplaced(a.gen, a.play.MatchedPlay, h)
}
