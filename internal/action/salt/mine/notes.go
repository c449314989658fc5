package mine

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"bridge/internal/action/salt/host"
	"bridge/internal/record/facts"
	"bridge/runner"
)

// Keep stores the grains and the entries that a host has reported, and fails the result if
// it cannot. Unless part is "", sls replaces the list of state files that the host last
// applied under that name.
func (a *Asker) Keep(notes []host.Note, part string, sls []string, result *runner.Result) {
	change := func(r *facts.Report) {
		r.Shared = applyNotes(r.Shared, notes)
		r.Asked = slices.Compact(slices.Sorted(slices.Values(append(r.Asked, a.collected...))))
	}
	var err error
	last := len(notes) - 1
	if last >= 0 && notes[last].Grains != nil {
		warnOfFailedFunctions(notes, result)
		grains, _ := json.Marshal(notes[last].Grains.Plain())
		if len(grains) > facts.MaxFacts {
			result.Warn(fmt.Sprintf("its grains are larger than the limit of %d MiB, so the bastion does not keep them", facts.MaxFacts>>20))
			grains = nil
		}
		err = a.sharing.cache.gen.Reports.Put(facts.Salt, a.host, grains, func(r *facts.Report) {
			change(r)
			r.Tried = notes[last].Tried
			if part != "" {
				r.Applied[part] = sls
			}
		})
	} else if len(notes) > 0 || len(a.collected) > 0 {
		err = a.sharing.cache.gen.Reports.Update(facts.Salt, a.host.ID, change)
	}
	if err != nil && result.Status.Converged() {
		result.Status, result.Reason = runner.Failed, "cannot keep its report: "+err.Error()
	}
}

// applyNotes returns a host's entries after its notes. An entry stays until it is
// replaced or deleted.
func applyNotes(last []facts.Item, notes []host.Note) []facts.Item {
	items := map[string]facts.Item{}
	for _, item := range last {
		items[item.Type] = item
	}
	for _, n := range notes {
		if n.Clear {
			clear(items)
		}
		if n.Delete != nil {
			delete(items, *n.Delete)
		}
		for name, e := range n.Set {
			data, _ := json.Marshal(e)
			items[name] = facts.Item{Type: name, Data: data}
		}
	}
	var sorted []facts.Item
	for _, name := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[name])
	}
	return sorted
}

// warnOfFailedFunctions names the mine functions that gave nothing in the host's last update.
func warnOfFailedFunctions(notes []host.Note, result *runner.Result) {
	var sent map[string]host.Entry
	if len(notes) > 1 {
		sent = notes[len(notes)-2].Set
	}
	for _, name := range notes[len(notes)-1].Tried {
		if _, ok := sent[name]; !ok {
			result.Warn(fmt.Sprintf("the mine function %s failed, is missing or is turned off, so its entry is not updated", name))
		}
	}
}
