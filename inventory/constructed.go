package inventory

import (
	"cmp"
	"errors"
	"slices"

	"bridge/groups"
	"bridge/internal/ansible/expr"
	"bridge/internal/ansible/plugin"
	"bridge/internal/ansible/vars"
	"bridge/internal/text/textfile"
)

// construct applies a file of the constructed plugin to the hosts so far. If listedBy
// names a file of the openstack plugin, only the servers that it listed are affected.
func (b *builder) construct(c *plugin.Constructed, listedBy string) error {
	for _, f := range c.Conditions {
		b.reserve(plugin.GroupName(f.Name))
		if groups.CheckName(f.Name) == nil {
			b.reserve(f.Name)
		}
		if b.isGuarded(f.Name) || b.isGuarded(plugin.GroupName(f.Name)) {
			b.guards = append(b.guards, func() error { return b.guardCondition(f, listedBy) })
		}
	}
	warned := map[textfile.Pos]bool{}
	for _, h := range b.hostsOf(listedBy) {
		var fatal error
		// As in Ansible, a formula skips a host that lacks a variable. Any other fault gives one warning.
		failed := func(f plugin.Formula, err error) {
			_, undefined := errors.AsType[*expr.UndefinedError](err)
			switch {
			case b.withoutClaims || undefined && !c.Strict:
			case c.Strict:
				fatal = cmp.Or(fatal, f.Fault(h.ID, err))
			case !warned[f.Pos]:
				warned[f.Pos] = true
				b.warn(f.Fault(h.ID, err).Error())
			}
		}
		err := b.constructHost(c, h, failed)
		if err = cmp.Or(err, fatal); err != nil {
			return err
		}
	}
	return nil
}

// hostsOf returns the servers that a file of the openstack plugin listed, or for "" all hosts.
func (f *fleet) hostsOf(listedBy string) []*Host {
	return slices.DeleteFunc(f.lookup(f.rules.Members(groups.All)), func(h *Host) bool { return listedBy != "" && h.listedBy != listedBy })
}

func (b *builder) constructHost(c *plugin.Constructed, h *Host, failed func(plugin.Formula, error)) error {
	layers, in := b.layers, b.groupsOf(h.ID)
	if !c.UseVarsPlugins {
		layers.Folders = nil
	}
	marked, err := layers.Merge(h.varsHost(in), b.vars.Override)
	if err != nil {
		return err
	}
	for _, f := range c.Formulas() {
		if err := f.CheckUnlocked(marked); err != nil {
			return err
		}
	}
	soFar := Host{Name: h.Name, Groups: in}
	composed, memberships := c.Apply(h.ID, soFar.withBuiltins(vars.Plain(marked)), failed, b.warn)
	for name, value := range composed {
		composed[name] = b.vars.MarkComposed(value, marked, h.Server != nil)
	}
	b.addHostVars(h.ID, composed)
	for _, m := range memberships {
		if err := b.joinConstructed(h.ID, m); err != nil {
			return m.Pos.Errorf("%w", err)
		}
	}
	return nil
}

// joinConstructed puts a host in a group. Patterns can name the group as the plugin
// spells it, or as it was written.
func (b *builder) joinConstructed(id string, m plugin.Membership) error {
	safe := plugin.GroupName(m.Group)
	if safe == "" || isReserved(safe) {
		return nil
	}
	b.define(safe)
	b.rules.Join(id, safe, m.Pos.String())
	if m.Group != safe && groups.CheckName(m.Group) == nil && !isReserved(m.Group) {
		b.reserve(m.Group)
		b.rules.Join(id, m.Group, m.Pos.String())
	}
	if m.Parent == "" || m.Parent == safe {
		return nil
	}
	b.define(m.Parent)
	return b.rules.AddChild(m.Parent, safe, m.Pos.String())
}
