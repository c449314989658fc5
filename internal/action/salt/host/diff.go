package host

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/runner"
)

// addDiffs gives each resource the changes that its state reported, or else its comment.
func addDiffs(resources []runner.Resource, states []state) {
	// A state with a list of names gives several results with one ID, so the target is part of the key.
	diffs := map[[2]string]string{}
	for _, s := range states {
		diffs[[2]string{s.name, s.target}] = s.diff()
	}
	for i, r := range resources {
		resources[i].Diff = diffs[[2]string{r.Name, r.Target}]
	}
}

func (s state) diff() string {
	changes, _ := s.Changes.(map[string]any)
	if len(s.Values) > 0 {
		changes = s.Values
	} else if changes["retcode"] != nil { // what a command printed is in the log
		changes = nil
	}
	diff := diffOf("", changes)
	if diff == "" && s.status != runner.Failed {
		return action.DiffLines(" ", s.message())
	}
	return diff
}

// diffOf returns changes as a diff, with the values ahead of a file's lines. Each state
// has its own shape for them: a new value, old and new, a diff, or a mapping of those.
func diffOf(name string, changes map[string]any) string {
	var values, lines string
	_, hasOld := changes["old"]
	_, hasNew := changes["new"]
	if hasOld || hasNew {
		values = pairDiff(name, changes["old"], changes["new"])
	}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		nested, isMap := changes[key].(map[string]any)
		text, _ := changes[key].(string)
		switch {
		case key == "old" || key == "new":
		case isMap:
			values += diffOf(strings.TrimSpace(name+" "+key), nested)
		case key == "diff" && strings.Contains(text, "\n"):
			lines += action.DiffLines(" ", name) + action.DiffLines("", action.SharedDiff(text))
		case key == "diff": // such as "New file"
			values += action.DiffLines(" ", strings.TrimPrefix(name+": "+text, ": "))
		default:
			values += pairDiff(strings.TrimSpace(name+" "+key), nil, changes[key])
		}
	}
	return values + lines
}

// pairDiff compares two mappings key by key, so that only what differs shows.
func pairDiff(name string, before, after any) (diff string) {
	was, wasMap := before.(map[string]any)
	now, isMap := after.(map[string]any)
	if (wasMap || valueText(before) == "") && (isMap || valueText(after) == "") {
		both := maps.Collect(maps.All(was))
		maps.Copy(both, now)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			diff += pairDiff(strings.TrimSpace(name+" "+key), was[key], now[key])
		}
		return diff
	}
	if v := (action.Value{Name: cmp.Or(name, "value"), Old: valueText(before), New: valueText(after)}); v.Old != v.New {
		return v.Diff()
	}
	return ""
}

func valueText(value any) string {
	switch value.(type) {
	case nil:
		return ""
	case []any, map[string]any:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // it came from JSON
		return text.String()
	}
	return pydata.Text(value)
}
