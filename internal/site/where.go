package site

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/ansible/expr"
	"bridge/internal/record/facts"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

var (
	errNeverReported = errors.New("never reported")
	// wholeFacts matches any use of the facts but facts.NAME.
	wholeFacts = regexp.MustCompile(`\b(facts|grains)\b($|[^.]|\.\W|\.\d|\.\w+\s*\()`)
	identifier = regexp.MustCompile(`[A-Za-z_]\w*`)
)

// Where keeps the hosts for which Options.Where holds. A host is judged once,
// so that what a run changes does not change whom it is for.
func (g *Generation) Where(hosts []*inventory.Host) ([]*inventory.Host, error) {
	if g.opts.Where == "" {
		return hosts, nil
	}
	condition, err := expr.ParseCondition(g.opts.Where)
	if err != nil {
		return nil, fmt.Errorf("--where: %w", err)
	}
	names := identifier.FindAllString(g.opts.Where, -1)
	fresh := slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool {
		_, judged := g.kept[h.ID]
		return judged
	})
	type verdict struct {
		holds bool
		err   error
	}
	verdicts := iter.Map(fresh, func(h **inventory.Host) (v verdict) {
		var vars map[string]any
		if vars, v.err = g.whereVars(*h, names); v.err == nil {
			v.holds, v.err = condition.True(vars, false)
		}
		return v
	})
	left := map[string][]string{} // the hosts that could not be judged, by cause
	for i, v := range verdicts {
		g.kept[fresh[i].ID] = v.holds
		if v.err != nil {
			left[v.err.Error()] = append(left[v.err.Error()], fresh[i].ID)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(left)) {
		if cause == errNeverReported.Error() {
			g.Warn(fmt.Sprintf("--where leaves out the hosts that have never reported: %s; bridge facts --refresh asks them", plain.Some(left[cause])))
		} else {
			g.Warn(fmt.Sprintf("--where leaves out %s, where %s", plain.Some(left[cause]), cause))
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return !g.kept[h.ID] }), nil
}

// whereVars returns the values of those names that are a host's variables, or its facts, grains, classes or states.
func (g *Generation) whereVars(h *inventory.Host, names []string) (map[string]any, error) {
	if err := h.Locked(names...); err != nil {
		return nil, err
	}
	vars := map[string]any{}
	for _, name := range names {
		if value := h.Builtin(name); value != nil {
			vars[name] = value
		} else if h.Vars[name] != nil {
			vars[name] = h.Vars[name]
		}
	}
	needed, reported := false, false
	for _, e := range facts.Engines {
		needed = needed || slices.Contains(names, e.Facts) || slices.Contains(names, e.Applied)
		delete(vars, e.Facts)
		delete(vars, e.Applied)
	}
	if !needed {
		return vars, nil
	}
	for _, e := range facts.Engines {
		report := g.Reports.Read(e, h.ID)
		if report.Time.IsZero() && report.Problem != nil {
			return nil, report.Problem
		}
		reported = reported || !report.Time.IsZero()
		vars[e.Applied], vars[e.Facts] = texts(report.Names()), map[string]any{}
		if !report.Time.IsZero() && slices.Contains(names, e.Facts) {
			stored, err := g.Reports.Facts(e, h.ID)
			if err != nil {
				return nil, err
			}
			if !wholeFacts.MatchString(g.opts.Where) { // parsing is most of the cost
				maps.DeleteFunc(stored, func(name string, _ json.RawMessage) bool { return !slices.Contains(names, name) })
			}
			vars[e.Facts] = facts.Values(stored)
		}
	}
	if !reported {
		return nil, errNeverReported
	}
	return vars, nil
}

// HasLeft reports whether the host of a report has left the inventory, rather
// than being out of sight while a region or another source is down.
func (g *Generation) HasLeft(id string, r *facts.Report) bool {
	if g.Fleet.Host(id) != nil {
		return false
	}
	return g.Incomplete() == nil || slices.ContainsFunc(g.Fleet.Regions(), func(region inventory.Region) bool {
		return region.Cloud+"/"+region.Region == r.Region && region.State == inventory.RegionFresh
	})
}
