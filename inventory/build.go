package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"bridge/groups"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
)

// MaxHosts is how many hosts the sources may define.
const MaxHosts = 1_000_000

// A builder applies cloud listings and sources to a graph.
type builder struct {
	*sources
	graph     *groups.Graph
	hosts     map[string]*Host
	servers   map[string][]string         // the IDs of the hosts that a server's name or UUID stands for
	hostVars  map[string][]map[string]any // from each mention of a host, in order
	groupVars map[string]map[string]any
	defined   map[string]bool // groups that a source defines, and does not only name as a child
	warn      func(string)
	// withoutClaims is set for the second build, which leaves out the servers' metadata and
	// tags; see markCloudGroups.
	withoutClaims bool

	guarded      map[string]bool // groups whose hosts are disabled, in lower case
	orphans      map[string]bool // hosts that only a list of disabled hosts mentions
	hints        hints
	checks       []func() error  // run once every source is applied
	guards       []func() error  // run after them, once hosts have their addresses
	changed      map[string]bool // hosts that a guard has put in a group
	disableRules []disableRule
	origins      map[string][]string
	addresses    addressBook // for the guards
}

func newBuilder(s *sources, warn func(string)) *builder {
	return &builder{
		sources: s, warn: warn, graph: groups.New(), guarded: s.guardedGroups(),
		hosts:   map[string]*Host{Localhost: {ID: Localhost, Name: Localhost, Local: true}},
		servers: map[string][]string{}, hostVars: map[string][]map[string]any{}, groupVars: map[string]map[string]any{},
		defined: map[string]bool{groups.All: true, groups.Ungrouped: true}, orphans: map[string]bool{}, changed: map[string]bool{},
		origins: map[string][]string{},
	}
}

func (b *builder) build(listings []listing) error {
	b.addServers(listings)
	for _, step := range b.steps {
		if err := step(b); err != nil {
			return err
		}
	}
	if err := each(b.checks); err != nil {
		return err
	}
	if err := b.resolve(append(b.graph.Members(groups.All), Localhost)); err != nil {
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
		b.disableRules[i].ids = slices.DeleteFunc(rule.ids, func(id string) bool { return !slices.ContainsFunc(b.hosts[id].Groups, disables) })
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

func (b *builder) define(group string) {
	b.graph.AddGroup(group)
	b.defined[group] = true
}

// reserve defines a group that is listed only once it has a host.
func (b *builder) reserve(group string) {
	b.graph.Reserve(group)
	b.defined[group] = true
}

// require makes it an error if no source ever defines a group.
func (b *builder) require(pos textfile.Pos, group string) error {
	b.graph.AddGroup(group)
	b.checks = append(b.checks, func() error {
		if b.defined[group] || b.withoutClaims {
			return nil
		}
		return undefinedGroup(pos, group, sortedKeys(b.defined))
	})
	return nil
}

func undefinedGroup(pos textfile.Pos, group string, known []string) error {
	return pos.Errorf("no source defines a group %q; %s", group, suggest.Or(group, known, "define it, or if it is a host, list it as one"))
}

func (b *builder) addChild(pos textfile.Pos, parent, child string, mustExist bool) error {
	if err := b.graph.AddChild(parent, child, pos.String()); err != nil {
		return pos.Errorf("%w", err)
	}
	switch {
	case b.isGuarded(parent):
		b.checks = append(b.checks, func() error { return b.guardChild(pos, parent, child) })
	case mustExist:
		return b.require(pos, child)
	case !b.isGuarded(child):
		b.define(child)
	}
	return nil
}

const priorityVar = "ansible_group_priority"

func (b *builder) setGroupVars(pos textfile.Pos, group string, vars map[string]any) error {
	if b.groupVars[group] == nil {
		b.groupVars[group] = map[string]any{}
	}
	b.override(b.groupVars[group], vars)
	if value, ok := vars[priorityVar]; ok {
		priority, err := strconv.Atoi(fmt.Sprint(value))
		if err != nil {
			return pos.Errorf("%s is not a whole number; write digits alone", priorityVar)
		}
		b.graph.SetPriority(group, priority)
		delete(b.groupVars[group], priorityVar)
	}
	return nil
}

// place puts the hosts of an entry, such as web[1:3]:2222, in a group.
func (b *builder) place(pos textfile.Pos, group, entry string, vars map[string]any) error {
	names, port, err := hostNames(entry)
	if b.isGuarded(group) {
		names, err = b.guardEntry(pos, group, entry, names, len(vars) > 0)
		if err != nil {
			return err
		}
	} else if err != nil {
		return pos.Errorf("%w", err)
	}
	source := pos.String()
	for _, name := range names {
		ids := b.servers[name]
		if ids == nil {
			ids = []string{name}
			if b.hosts[name] == nil && disables(group) && len(vars) == 0 {
				b.orphans[name] = true
			} else if !disables(group) {
				delete(b.orphans, name)
			}
			h := b.addHost(name, name)
			h.dir = cmp.Or(h.dir, filepath.Dir(pos.File))
		}
		if b.servers[name] == nil && !b.isGuarded(group) {
			b.origins[pos.File] = append(b.origins[pos.File], name)
		}
		for _, id := range ids {
			b.graph.Join(id, group, source)
			if port != 0 {
				b.hostVars[id] = append(b.hostVars[id], map[string]any{"ansible_port": port})
			}
			if len(vars) > 0 {
				b.hostVars[id] = append(b.hostVars[id], vars)
			}
		}
	}
	if len(b.hosts) > MaxHosts+1 {
		return pos.Errorf("the inventory passes the limit of %d hosts; narrow its ranges", MaxHosts)
	}
	return nil
}

func (b *builder) addHost(id, name string) *Host {
	b.graph.AddHost(id, name)
	if b.hosts[id] == nil {
		b.hosts[id] = &Host{ID: id, Name: name, fleet: b.hosts}
	}
	return b.hosts[id]
}

var withPort = regexp.MustCompile(`^(?:\[(.*:.*:.*)\]|((?:[^:\[\]]|\[[^\]]*\])+)):(\d{1,5})$`)

// cutPort splits host:22 or [2001:db8::1]:22. The port is 0 if there is none.
func cutPort(entry string) (name string, port int) {
	if strings.Contains(entry, ":") {
		if m := withPort.FindStringSubmatch(entry); m != nil {
			port, _ = strconv.Atoi(m[3])
			return m[1] + m[2], port
		}
	}
	return entry, 0
}

func hostNames(entry string) (names []string, port int, err error) {
	entry, port = cutPort(entry)
	names, err = groups.ExpandRanges(entry)
	if err != nil {
		return nil, 0, err
	}
	if !isHostName(names[0]) {
		_, err := netip.ParseAddr(names[0])
		if err != nil || strings.Contains(names[0], "%") {
			return nil, 0, fmt.Errorf("%q is not the name of a host; write one name or address, and put globs in groups.txt", entry)
		}
	}
	return names, port, nil
}

// isHostName reports whether name is safe as a file's name, a word of a
// command, a line of INI and a term of a pattern.
func isHostName(name string) bool {
	return name != "" && len(name) <= 240 && name[0] != '.' && name[0] != '-' && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' && r != '_' && !unicode.IsMark(r)
	})
}
