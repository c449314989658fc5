package record

import (
	"slices"
	"time"

	"bridge/runner"
)

const (
	// correctionsShown is how long bridge status names what was put back.
	correctionsShown = 24 * time.Hour
	maxCorrected     = 20
)

// A Correction is the last time that a run put something back on a host.
type Correction struct {
	At        time.Time `json:"at"`
	Run       string    `json:"run"`
	Count     int       `json:"count"`
	Resources []string  `json:"resources"` // the first few
}

// noteCorrections keeps what some turns put back, if they did.
func (r *Result) noteCorrections(run string, turns []Turn) {
	c := Correction{Run: run}
	for _, t := range turns {
		for _, resource := range t.Corrections() {
			if resource.Status == runner.Changed {
				c.At, c.Count, c.Resources = t.Ended, c.Count+1, append(c.Resources, resource.Name)
			}
		}
	}
	if c.Count > 0 {
		c.Resources = c.Resources[:min(maxCorrected, c.Count)]
		r.Corrected = &c
	}
}

// lastCorrection returns the newest among a host's playbooks, joined with the others of the same run.
func lastCorrection(results map[string]*Result) *Correction {
	var all []Correction
	for _, r := range results {
		if r.Corrected != nil {
			all = append(all, *r.Corrected)
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b Correction) int { return b.At.Compare(a.At) })
	last := all[0]
	for _, c := range all[1:] {
		if c.Run == last.Run {
			last.Count, last.Resources = last.Count+c.Count, slices.Concat(c.Resources, last.Resources)
		}
	}
	return &last
}

// recentCorrections groups hosts by what was last put back on them, if that was within a day.
func recentCorrections(hosts []Standing, now time.Time) []Group {
	var corrected Grouper
	for _, h := range hosts {
		if c := h.Corrected; c != nil && now.Sub(c.At) < correctionsShown {
			for _, name := range c.Resources {
				corrected.add(h.Host, name, Group{Status: runner.Changed, Resource: name, Corrective: true})
			}
		}
	}
	return corrected.Groups()
}
