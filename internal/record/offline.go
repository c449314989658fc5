package record

import "slices"

// Unjudged returns the hosts about which an offline plan cannot tell everything.
func (r *Run) Unjudged() []string {
	var hosts []string
	for _, h := range r.Outcomes() {
		if len(h.Unjudged) > 0 {
			hosts = append(hosts, h.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
