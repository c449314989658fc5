package groups

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/text/pyregex"
)

// A Selection is what a pattern matches.
type Selection struct {
	Hosts     []string // their IDs, in Ansible's order
	Unmatched []string // the terms that match no host and no group
	Ambiguous []string // the terms that name both a host and a group of others
}

// A reading is how closely a term must fit a name.
type reading int

const (
	exact    reading = iota
	folded           // letter case and a trailing dot do not count
	generous         // as folded, and short names, aliases and networks match too
)

// Select returns what p matches. Unions apply first, then intersections and
// exclusions. Unlike in Ansible, a glob such as a* does not match the group all.
func (g *Graph) Select(p *Pattern) (Selection, error) { return g.selectAs(p, exact) }

// SelectGenerously is Select for a pattern that must not miss a host. It
// ignores letter case and a trailing dot, and also goes by short names,
// aliases, and networks such as 192.0.2.0/24. A term with several meanings
// matches the hosts of all of them.
func (g *Graph) SelectGenerously(p *Pattern) (Selection, error) { return g.selectAs(p, generous) }

func (g *Graph) selectAs(p *Pattern, how reading) (Selection, error) {
	var result Selection
	var hosts []*host
	if p.StartsFromAll() {
		hosts = g.members(All)
	}
	excluded, shared, needed := map[*host]bool{}, map[*host]int{}, 0
	for _, t := range p.terms {
		s := search{Graph: g, how: how, hostsOnly: p.hostsOnly, op: t.op}
		if t.op == '!' {
			s.Graph, s.how = cmp.Or(g.base, g), min(how, folded)
		}
		if !t.dead {
			if err := s.term(t.text); err != nil {
				return Selection{}, err
			}
		}
		if len(s.found) == 0 && !s.named {
			result.Unmatched = append(result.Unmatched, t.text)
		} else if s.ambiguous {
			result.Ambiguous = append(result.Ambiguous, t.text)
		}
		switch t.op {
		case '&':
			needed++
			for _, h := range unique(s.found) {
				shared[h]++
			}
		case '!':
			for _, h := range s.found {
				excluded[h] = true
			}
		default:
			hosts = append(hosts, s.found...)
		}
	}
	result.Hosts = ids(slices.DeleteFunc(unique(hosts), func(h *host) bool { return excluded[h] || shared[h] < needed }))
	return result, nil
}

// A search gathers the hosts of one term.
type search struct {
	*Graph
	how       reading
	hostsOnly bool
	op        byte

	found     []*host
	named     bool // the term matches a group, which may be empty
	ambiguous bool
}

func (s *search) term(text string) error {
	if expr, ok := strings.CutPrefix(text, "~"); ok {
		return s.regex(expr)
	}
	base, sub := cutSubscript(text)
	if sub == nil || s.hostsOnly {
		return s.ranges(text)
	}
	// If web matches anything, web[1:3] picks some of its hosts. Otherwise it means web1 to web3.
	if err := s.ranges(base); err != nil {
		return err
	}
	var err error
	whole := unique(s.found)
	if len(whole) > 0 {
		s.found, err = sub.apply(text, whole)
		if s.how != generous {
			return err
		}
	}
	if s.ranges(text) != nil && len(whole) == 0 {
		s.found = nil // the base matches nothing, and the brackets are not a valid range
	}
	return nil
}

func (s *search) ranges(text string) error {
	names, err := ExpandRanges(text)
	for _, name := range names {
		if s.how != exact {
			name = fold(name)
		}
		if network, err := netip.ParsePrefix(name); err == nil {
			s.network(network)
		} else if !isGlob(name) {
			s.literal(name)
		} else if g, err := compileGlob(name); err != nil {
			return err
		} else {
			s.scan(g.prefix, g.match, addressLike.MatchString(name))
		}
	}
	return err
}

func (s *search) group(name string) {
	s.found, s.named = append(s.found, s.members(name)...), true
}

func (s *search) literal(name string) {
	if s.how != exact {
		index := s.foldedIndex()
		s.found = append(s.found, filter(index.hosts[name], func(h *host) bool {
			return s.how == generous || fold(h.name) == name || fold(h.id) == name
		})...)
		for _, group := range index.groups[name] {
			s.group(group)
		}
		return
	}
	hosts := s.byName[name]
	if h := s.byID[name]; h != nil {
		hosts = append([]*host{h}, hosts...)
	}
	if s.hostsOnly || s.groups[name] == nil {
		if len(hosts) == 0 && !s.hostsOnly && (name == Localhost || slices.Contains(s.hosts[0].aliases, name)) {
			hosts = []*host{s.host(Localhost)}
		}
		s.found = append(s.found, hosts...)
		return
	}
	// A host and a group may share the name. As in Ansible, a plain term then means the
	// host. After ! or &, it means the group, and also the host if the name has a dot.
	members := s.members(name)
	s.named, s.ambiguous = true, len(hosts) > 0 && !slices.Equal(hosts, members)
	twins := len(s.byName[name]) > 0
	if s.op == 0 || twins || strings.Contains(name, ".") {
		s.found = append(s.found, hosts...)
	}
	if s.op != 0 || twins || len(hosts) == 0 {
		s.found = append(s.found, members...)
	}
}

// groupNames returns the listed groups in order, and then the reserved ones.
func (g *Graph) groupNames() []string {
	if len(g.listed) == len(g.groups) {
		return g.listed
	}
	var reserved []string
	for name, gr := range g.groups {
		if !gr.listed {
			reserved = append(reserved, name)
		}
	}
	slices.Sort(reserved)
	return slices.Concat(g.listed, reserved)
}

// addressLike matches the start of a glob or regex that is meant for addresses.
// Only those are tried on addresses. Otherwise db* could match a UUID, and *1 many addresses.
var addressLike = regexp.MustCompile(`^\^?(\d{1,3}\\?\.|[[:xdigit:]]{4}\\?:)`)

func (s *search) regex(expr string) error {
	re, err := pyregex.Compile(expr, pyregex.Options{Anchored: true, IgnoreCase: s.how != exact})
	if err != nil {
		return err
	}
	matches := func(name string) bool {
		var ok bool
		if err == nil {
			ok, err = re.MatchString(name)
		}
		return ok
	}
	dotted := s.how != exact && strings.HasSuffix(strings.TrimSuffix(strings.TrimSuffix(expr, "$"), `\Z`), `\.`)
	s.scan("", func(name string) bool { return matches(name) || dotted && matches(name+".") }, addressLike.MatchString(expr))
	if err != nil {
		return fmt.Errorf("the regex %s takes longer than %s on one name; simplify it", expr, pyregex.Timeout)
	}
	return nil
}

// scan finds the groups, and then the hosts, whose names match. All of those
// start with prefix.
func (s *search) scan(prefix string, match func(string) bool, addresses bool) {
	matches := match
	if s.how != exact {
		prefix, matches = "", func(name string) bool { return match(fold(name)) }
	}
	start := len(s.found)
	if !s.hostsOnly {
		for _, name := range s.groupNames() {
			if name != All && name != Ungrouped && matches(name) {
				s.group(name)
			}
		}
	}
	count := 0
	want, mask := headsWith(prefix)
	for i := 1; i < len(s.hosts); i++ {
		if s.heads[i]&mask != want {
			continue
		}
		h := s.hosts[i]
		if matches(h.name) || s.how == generous && h.matchesOtherName(matches, addresses) {
			s.found, count = append(s.found, h), count+1
		}
	}
	if count == len(s.hosts)-1 && !s.hostsOnly && match(All) {
		s.found = s.found[:start]
		s.group(All)
	}
}

var uuid = regexp.MustCompile(`^[[:xdigit:]-]{32,36}$`)

// matchesOtherName reports whether the short name or an alias of the host matches.
func (h *host) matchesOtherName(matches func(string) bool, addresses bool) bool {
	return matches(short(h.name)) || slices.ContainsFunc(h.aliases, func(alias string) bool {
		return matches(alias) && !uuid.MatchString(alias) && isAddress(alias) == addresses
	})
}

func (s *search) network(network netip.Prefix) {
	within := func(name string) bool {
		address, err := netip.ParseAddr(name)
		return err == nil && network.Contains(address)
	}
	s.found = append(s.found, filter(s.hosts[1:], func(h *host) bool { return within(h.name) || slices.ContainsFunc(h.aliases, within) })...)
}

// An index finds hosts and groups by the folded form of any of their names.
type index struct {
	hosts  map[string][]*host
	groups map[string][]string
}

func (g *Graph) foldedIndex() *index {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.index != nil {
		return g.index
	}
	g.index = &index{make(map[string][]*host, 3*len(g.hosts)), map[string][]string{}}
	for _, h := range g.hosts {
		if g.host(h.id) != h {
			continue // localhost has been added
		}
		for _, name := range append([]string{h.id, h.name, short(h.name)}, h.aliases...) {
			key := fold(name)
			found := g.index.hosts[key]
			if len(found) == 0 || found[len(found)-1] != h {
				g.index.hosts[key] = append(found, h)
			}
		}
	}
	for _, name := range g.groupNames() {
		g.index.groups[fold(name)] = append(g.index.groups[fold(name)], name)
	}
	return g.index
}

// fold returns the one spelling of a name or an address.
func fold(name string) string {
	if strings.Contains(name, ":") {
		if address, err := netip.ParseAddr(name); err == nil {
			return address.String()
		}
	}
	return strings.ToLower(strings.TrimSuffix(name, "."))
}

func short(name string) string {
	first, _, _ := strings.Cut(name, ".")
	if first != "" && (first[0] > '9' || !isAddress(name)) {
		return first
	}
	return name
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}
