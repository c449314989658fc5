package record

import "slices"

// Unjudged returns the hosts about which an offline plan cannot tell everything.
func (r *Run) Unjudged() []string {
	var hosts []string
	for _, h := range r.Hosts {
		if len(h.Unjudged) > 0 && !r.withdraws(h) {
			hosts = append(hosts, h.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// withdraws reports whether an entry is of a catalog that an offline plan compiled
// again, once it knew what other hosts would share. No host would get that one.
func (r *Run) withdraws(h Host) bool { return r.Offline && h.Superseded }
