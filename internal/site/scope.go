package site

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"bridge/inventory"
)

// A Scope holds the hosts' variables as one play sees them. For a play in
// Ansible's form, those include the group_vars and host_vars beside its playbook.
// It is safe for concurrent use.
type Scope struct {
	gen *Generation
	// These are by host ID, and are nil if the play sees only the inventory.
	hosts, unclaimed map[string]*inventory.Host
	failed           map[string]error
	err              error // the playbook's folder cannot be listed

	fleet, trustedFleet fleetVars
	layers              []layer
	changes             func(*inventory.Host) []inventory.Setting // what the files beside the playbook set; may be nil
}

// A layer holds variables that lose to a host's own, and variables that beat them.
type layer struct{ below, above map[string]any }

// Scope returns the variables that a play sees. They are the same at every ref.
func (g *Generation) Scope(play MatchedPlay) *Scope {
	g, dir := g.Live(), ""
	if play.Ansible != nil {
		dir = play.Dir
	}
	scope, _ := Part(g, "variables in "+dir, func() (*Scope, error) {
		s := &Scope{gen: g}
		if dir != "" {
			var overlay *inventory.Overlay
			if overlay, s.err = g.Fleet.Overlay(dir); s.err == nil {
				s.hosts, s.unclaimed, s.failed = overlay.Hosts()
				s.changes = changesOf(overlay)
			}
		}
		s.fleet, s.trustedFleet = s.newFleetVars(func(h *inventory.Host) *inventory.Host { return h }), s.newFleetVars(g.Trusted)
		return s, nil
	})
	return scope
}

// changesOf returns an overlay's Changes in a form that is safe for concurrent use.
func changesOf(overlay *inventory.Overlay) func(*inventory.Host) []inventory.Setting {
	var mu sync.Mutex
	return func(h *inventory.Host) []inventory.Setting {
		mu.Lock()
		defer mu.Unlock()
		changes, _ := overlay.Changes(h) // Host reports a file that cannot be read
		return changes
	}
}

// FileOf returns the file beside the playbook that gives a host's variable its value, or "" if none does.
func (s *Scope) FileOf(h *inventory.Host, name string) string {
	if s.changes == nil {
		return ""
	}
	for _, setting := range s.changes(h) {
		if setting.Name == name {
			return setting.File
		}
	}
	return ""
}

// With returns a scope in which every host has more variables, such as a role's.
// Those of below lose to the host's own, and those of above beat them. As in
// Ansible, hostvars has neither.
func (s *Scope) With(below, above map[string]any) *Scope {
	if len(below)+len(above) == 0 {
		return s
	}
	with := *s
	with.layers = append(slices.Clip(s.layers), layer{below, above})
	return &with
}

// Host returns a copy of a host of the inventory, or of one from Trusted, with
// the scope's variables. Only its variables are meant to be read.
func (s *Scope) Host(h *inventory.Host) (*inventory.Host, error) {
	err := cmp.Or(s.err, s.failed[h.ID])
	h = s.overlaid(h)
	for _, l := range s.layers {
		h = h.Layered(l.below, l.above)
	}
	return h, err
}

func (s *Scope) overlaid(h *inventory.Host) *inventory.Host {
	switch {
	case s.hosts[h.ID] == nil:
		return h
	case !s.isNarrowed(h):
		return s.hosts[h.ID]
	}
	trusted := *s.unclaimed[h.ID]
	trusted.Groups = h.Groups
	return &trusted
}

// isNarrowed reports whether a host came from Trusted, and not from the inventory.
func (s *Scope) isNarrowed(h *inventory.Host) bool { return h != s.gen.Fleet.Host(h.ID) }

// FleetVar returns Ansible's groups or hostvars, or nil for any other name. For a
// host that Trusted has narrowed, they hold only what the site trusts.
func (s *Scope) FleetVar(h *inventory.Host, name string) (map[string]any, error) {
	vars := s.fleet
	if s.isNarrowed(h) {
		vars = s.trustedFleet
	}
	switch {
	case name == "groups":
		return vars.groups(), nil
	case name != "hostvars":
		return nil, nil
	case len(s.failed) > 0:
		return nil, s.failed[slices.Min(slices.Collect(maps.Keys(s.failed)))]
	}
	return vars.hostvars(), nil
}
