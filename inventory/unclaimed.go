package inventory

// Unclaimed returns the same hosts as they would be if no server had metadata
// or tags: without their CloudGroups, and without the variables that follow.
// Like Reload, it reads the files as they are now. It warns of nothing.
func (inv *Inventory) Unclaimed() (*Inventory, error) {
	opts := inv.opts
	opts.Warn = func(string) {}
	src, err := readSources(opts)
	if err != nil {
		return nil, err
	}
	b, err := buildUnclaimed(src, inv.listings)
	if err != nil {
		return nil, err
	}
	return &Inventory{opts: opts, listings: inv.listings, hosts: b.hosts, rules: b.graph, graph: b.graph}, nil
}

// buildUnclaimed builds, in silence, as if no server had metadata or tags.
func buildUnclaimed(src *sources, listings []listing) (*builder, error) {
	b := newBuilder(src, func(string) {})
	b.trial = true
	return b, b.build(listings)
}
