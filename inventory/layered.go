package inventory

import (
	"cmp"
	"maps"
)

// Hosts returns copies of the inventory's hosts, by ID, with the variables that
// they have under the overlay, and under DistrustClaims the same for those of Unclaimed. A host
// whose files cannot be read is also in failed. All are nil if the folder sets no variables.
func (o *Overlay) Hosts() (hosts, unclaimed map[string]*Host, failed map[string]error) {
	groups, own := o.folder.groups, o.folder.hosts
	if len(groups.paths)+len(own.paths) == 0 {
		return nil, nil, nil
	}
	failed = map[string]error{}
	overlaid := func(from *builder, hosts map[string]*Host) *builder {
		b := from.layers(o.folder)
		b.opts, b.unmerged, b.warn, b.hosts = groups.from.opts, groups.from.unmerged, func(string) {}, map[string]*Host{}
		for _, id := range sortedKeys(hosts) {
			h := *hosts[id]
			h.fleet, b.hosts[id] = b.hosts, &h
			vars, err := b.varsOf(&h, h.Groups, true)
			if err = cmp.Or(err, b.setVars(&h, vars)); err != nil {
				failed[id] = err
			}
		}
		for _, h := range b.hosts { // an address may use the variables of any host
			h.Address = b.addressOf(h)
		}
		return b
	}
	claimed := overlaid(o.without, o.inv.hosts)
	if o.inv.unclaimed == nil || !o.inv.opts.DistrustClaims {
		return claimed.hosts, claimed.hosts, failed
	}
	second := overlaid(o.inv.unclaimed, o.inv.unclaimed.hosts)
	if err := claimed.withholdClaimedSecrets(second); err != nil {
		for id := range claimed.hosts {
			failed[id] = err
		}
	}
	return claimed.hosts, second.hosts, failed
}

// ReadVariables merges files or folders of variables, such as a role's defaults,
// for Host.Layered. What is encrypted or tagged !unsafe has a type that only Layered understands.
func (inv *Inventory) ReadVariables(paths ...string) (map[string]any, error) {
	files, vars := varsFiles{from: inv.laterSources()}, map[string]any{}
	for _, path := range paths {
		if err := files.load(path, vars, 0); err != nil {
			return nil, err
		}
	}
	return vars, nil
}

// Layered returns a copy of the host that also has the variables of below where
// it lacks them, and those of above in any case. Its Address stays the same.
func (h *Host) Layered(below, above map[string]any) *Host {
	layered := *h
	layered.marked = map[string]any{}
	for _, vars := range []map[string]any{below, h.withMarks(), above} {
		maps.Copy(layered.marked, vars)
	}
	layered.Vars = unmarked(layered.marked)
	return &layered
}
