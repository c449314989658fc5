package inventory

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"bridge/groups"
	"bridge/internal/ansible/source"
	"bridge/internal/ansible/vars"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/inventory/internal/emergency"
	"bridge/inventory/internal/listing"
)

// MaxHosts is how many hosts the sources may define.
const MaxHosts = 1_000_000

// A fleet is the hosts and groups that the clouds and the sources give. The emergency file has no part in it.
type fleet struct {
	hosts  map[string]*Host // by ID, localhost included
	rules  *groups.Graph
	layers vars.Layers // where the hosts' variables came from
}

func (f *fleet) lookup(ids []string) []*Host {
	hosts := make([]*Host, len(ids))
	for i, id := range ids {
		hosts[i] = f.hosts[id]
	}
	return hosts
}

// A builder makes a fleet of cloud listings and sources.
type builder struct {
	*sources
	fleet
	warn          func(string)
	withoutClaims bool // leave out the servers' metadata and tags; see markCloudGroups

	servers map[string][]string // the IDs of the hosts that a server's name or UUID stands for
	defined map[string]bool     // the groups that a source defines, rather than only refers to
	origins map[string][]string // see Inventory.Origins
	checks  []func() error      // run once every source is applied
	hints   hints

	// These are for the groups that disable; see guard.go.
	guarded      map[string]bool // those groups, in lower case
	guards       []func() error  // run after the checks, once hosts have their addresses
	addresses    addressBook
	orphans      map[string]bool // the hosts that only a list of disabled hosts mentions
	changed      map[string]bool // the hosts that a guard has put in a group
	disableRules []disableRule
}

func newBuilder(s *sources, warn func(string)) *builder {
	size := 0 // most statements are hosts
	for _, f := range s.files {
		size += len(f.Statements)
	}
	hosts := make(map[string]*Host, size)
	hosts[Localhost] = &Host{ID: Localhost, Name: Localhost, Local: true}
	return &builder{
		sources: s, warn: warn, guarded: s.guardedGroups(),
		fleet: fleet{
			hosts:  hosts,
			rules:  groups.New(),
			layers: vars.Layers{Groups: map[string]map[string]any{}, Hosts: make(map[string][]map[string]any, size), Folders: s.folders},
		},
		servers: map[string][]string{}, defined: map[string]bool{groups.All: true, groups.Ungrouped: true},
		origins: map[string][]string{}, orphans: map[string]bool{}, changed: map[string]bool{},
	}
}

func (b *builder) build(listings []listing.Listing) error {
	b.addServers(listings)
	for _, f := range b.files {
		if err := b.apply(f); err != nil {
			return err
		}
	}
	if err := each(b.checks); err != nil {
		return err
	}
	if err := b.resolve(append(b.rules.Members(groups.All), Localhost)); err != nil {
		return err
	}
	b.addresses = b.opts.addressBook(b.hosts)
	if err := each(b.guards); err != nil {
		return err
	}
	for origin, ids := range b.origins {
		slices.Sort(ids)
		b.origins[origin] = slices.Compact(ids)
	}
	err := b.resolve(sortedKeys(b.changed))
	for i, rule := range b.disableRules { // a rule may name a group whose hosts do not end up disabled
		b.disableRules[i].ids = slices.DeleteFunc(rule.ids, func(id string) bool { return !slices.ContainsFunc(b.hosts[id].Groups, emergency.Disables) })
	}
	return err
}

func each(steps []func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// apply adds what one source says.
func (b *builder) apply(f sourceFile) error {
	switch {
	case f.Rules != nil:
		return b.applyRules(f.Rules)
	case f.OpenStack != nil:
		return b.construct(f.OpenStack.Constructed, f.OpenStack.File)
	case f.Constructed != nil:
		if err := f.Constructed.CheckServerFields(); err != nil && len(b.servers) > 0 {
			b.warn(err.Error())
		}
		return b.construct(f.Constructed, "")
	case f.script != "" && b.origins[f.script] == nil:
		b.origins[f.script] = []string{} // a script without hosts is an origin too
	}
	for _, s := range f.Statements {
		if err := b.applyStatement(s); err != nil {
			return err
		}
	}
	for _, name := range f.stale {
		if h := b.hosts[name]; h != nil && h.Server == nil && !h.Local {
			h.Stale = true
		}
	}
	return nil
}

func (b *builder) applyStatement(s source.Statement) error {
	switch s.Kind {
	case source.DefineGroup:
		b.define(s.Group)
	case source.RequireGroup:
		b.require(s.Pos, s.Group)
	case source.SetVars:
		return b.setGroupVars(s.Pos, s.Group, s.Vars)
	case source.AddHosts:
		return b.place(s.Pos, s.Group, s.Name, s.Vars)
	case source.DefineChild, source.RequireChild:
		return b.addChild(s.Pos, s.Group, s.Name, s.Kind == source.RequireChild)
	}
	return nil
}

func (b *builder) define(group string) {
	b.rules.AddGroup(group)
	b.defined[group] = true
}

// reserve defines a group that is listed only once it has a host.
func (b *builder) reserve(group string) {
	b.rules.Reserve(group)
	b.defined[group] = true
}

// require makes it an error if no source ever defines a group.
func (b *builder) require(pos textfile.Pos, group string) {
	b.rules.AddGroup(group)
	b.checks = append(b.checks, func() error {
		if b.defined[group] || b.withoutClaims {
			return nil
		}
		return undefinedGroup(pos, group, sortedKeys(b.defined))
	})
}

func undefinedGroup(pos textfile.Pos, group string, known []string) error {
	return pos.Errorf("no source defines a group %q; %s", group, suggest.Or(group, known, "define it, or if it is a host, list it as one"))
}

func (b *builder) addChild(pos textfile.Pos, parent, child string, mustExist bool) error {
	if err := b.rules.AddChild(parent, child, pos.String()); err != nil {
		return pos.Errorf("%w", err)
	}
	switch {
	case b.isGuarded(parent):
		b.checks = append(b.checks, func() error { return b.guardChild(pos, parent, child) })
	case mustExist:
		b.require(pos, child)
	case !b.isGuarded(child):
		b.define(child)
	}
	return nil
}

func (b *builder) setGroupVars(pos textfile.Pos, group string, more map[string]any) error {
	if b.layers.Groups[group] == nil {
		b.layers.Groups[group] = map[string]any{}
	}
	b.vars.Override(b.layers.Groups[group], more)
	if value, ok := more[vars.Priority]; ok {
		priority, err := strconv.Atoi(fmt.Sprint(value))
		if err != nil {
			return pos.Errorf("%s is not a whole number; write digits alone", vars.Priority)
		}
		b.rules.SetPriority(group, priority)
		delete(b.layers.Groups[group], vars.Priority)
	}
	return nil
}

// place puts the hosts of an entry, such as web[1:3]:2222, in a group.
func (b *builder) place(pos textfile.Pos, group, entry string, vars map[string]any) error {
	names, port, err := source.HostNames(entry)
	if b.isGuarded(group) {
		names, err = b.guardEntry(pos, group, entry, names, len(vars) > 0)
		if err != nil {
			return err
		}
	} else if err != nil {
		return pos.Errorf("%w", err)
	}
	place := pos.String()
	for _, name := range names {
		ids := b.servers[name]
		if ids == nil {
			ids = []string{name}
			if b.hosts[name] == nil && emergency.Disables(group) && len(vars) == 0 {
				b.orphans[name] = true
			} else if !emergency.Disables(group) {
				delete(b.orphans, name)
			}
			if h := b.addHost(name, name); h.dir == "" {
				h.dir = filepath.Dir(pos.File)
			}
		}
		if b.servers[name] == nil && !b.isGuarded(group) {
			b.origins[pos.File] = append(b.origins[pos.File], name)
		}
		for _, id := range ids {
			b.rules.Join(id, group, place)
			if port != 0 {
				b.addHostVars(id, map[string]any{"ansible_port": port})
			}
			b.addHostVars(id, vars)
		}
	}
	if len(b.hosts) > MaxHosts+1 {
		return pos.Errorf("the inventory passes the limit of %d hosts; narrow its ranges", MaxHosts)
	}
	return nil
}

func (b *builder) addHost(id, name string) *Host {
	b.rules.AddHost(id, name)
	h := b.hosts[id]
	if h == nil {
		h = &Host{ID: id, Name: name, fleet: b.hosts}
		b.hosts[id] = h
	}
	return h
}

func (b *builder) addHostVars(id string, more map[string]any) {
	if len(more) > 0 {
		b.layers.Hosts[id] = append(b.layers.Hosts[id], more)
	}
}

func (b *builder) groupsOf(id string) []string {
	memberships := b.rules.GroupsOf(id)
	names := make([]string, len(memberships))
	for i, m := range memberships {
		names[i] = m.Group
	}
	return names
}

// aliasVars are the variables that hold other names of a host.
var aliasVars = []string{"ansible_host", "ansible_ssh_host", "uuid", "id", "public_v4", "public_v6", "private_v4", "private_v6"}

// resolve gives hosts their groups, variables and addresses.
func (b *builder) resolve(ids []string) error {
	hosts := b.lookup(ids)
	for _, h := range hosts {
		h.Groups = b.groupsOf(h.ID)
		merged, err := b.layers.Merge(h.varsHost(h.Groups), b.vars.Override)
		h.setVars(merged)
		if err = cmp.Or(err, h.checkNeeded(b.opts)); err != nil {
			return err
		}
	}
	for _, h := range hosts { // an address may use the variables of any host
		h.Address = h.addressByVars(b.warn)
		b.rules.AddAlias(h.ID, h.Address)
		for _, name := range aliasVars {
			if alias, ok := h.Vars[name].(string); ok && alias != h.Address {
				b.rules.AddAlias(h.ID, alias)
			}
		}
	}
	return nil
}
