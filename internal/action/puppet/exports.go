package puppet

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"bridge/internal/facts"
	"bridge/internal/site"
	"bridge/inventory"
)

// An export is an exported resource, as the catalog terminus writes it.
type export struct {
	Type       string         `json:"type"`
	Title      string         `json:"title"`
	Tags       []string       `json:"tags"`
	Parameters map[string]any `json:"parameters"`
}

// A query is what a collector asks for.
type query struct {
	Type   string `json:"type"`
	Filter []any  `json:"filter"` // none, or [LEFT, OPERATOR, RIGHT]
}

var errQuery = errors.New("a collector's query is not one that PuppetDB takes; compare attributes with single values, joined by and or or")

// matches applies a filter by PuppetDB's rules: values are typed and keep their
// case, tags do not, and != holds for an attribute that is not set.
func (e *export) matches(filter []any) (bool, error) {
	if len(filter) == 0 {
		return true, nil
	} else if len(filter) != 3 {
		return false, errQuery
	}
	field, isField := filter[0].(string)
	left, hasLeft := filter[0].([]any)
	right, hasRight := filter[2].([]any)
	switch operator, _ := filter[1].(string); {
	case isField && (operator == "==" || operator == "!="):
		equal, err := e.has(field, filter[2])
		return equal == (operator == "=="), err
	case hasLeft && hasRight && (operator == "and" || operator == "or"):
		holds, err := e.matches(left)
		if err != nil || holds == (operator == "or") {
			return holds, err
		}
		return e.matches(right)
	}
	return false, errQuery
}

func (e *export) has(field string, value any) (bool, error) {
	text, isText := value.(string)
	switch {
	case field == "tag" && !isText:
		return false, errQuery
	case field == "tag":
		return slices.Contains(e.Tags, strings.ToLower(text)), nil
	case field == "title":
		return isText && e.Title == text, nil
	}
	return value != nil && reflect.DeepEqual(e.Parameters[field], value), nil
}

// grants are puppet.exports, with the hosts of each pattern.
type grants struct {
	gen     *site.Generation
	byType  map[string]grant
	ignored []string
	parsed  sync.Map // the []*export of a *facts.Report, which never changes
}

type grant struct{ from, to map[string]bool }

func readGrants(g *site.Generation) (*grants, error) {
	return site.Part(g, "puppet.exports", func() (*grants, error) {
		all := &grants{gen: g, byType: map[string]grant{}}
		for _, name := range slices.Sorted(maps.Keys(g.Puppet.Exports)) {
			written := g.Puppet.Exports[name]
			if written.Ignore {
				all.ignored = append(all.ignored, name)
				continue
			}
			from, fromErr := g.TrustedMatches(written.From)
			to, toErr := g.TrustedMatches(written.To)
			if err := errors.Join(fromErr, toErr); err != nil {
				return nil, fmt.Errorf("puppet.exports: %s: %w", typeName(name), err)
			}
			all.byType[name] = grant{from, to}
		}
		return all, nil
	})
}

// typeName writes a resource type as a collector does.
func typeName(name string) string {
	parts := strings.Split(name, "::")
	for i, part := range parts {
		parts[i] = strings.ToUpper(part[:min(1, len(part))]) + part[min(1, len(part)):]
	}
	return strings.Join(parts, "::")
}

// allow returns an error unless a host may collect a type.
func (g *grants) allow(h *inventory.Host, name string) error {
	if g.byType[name].to[h.ID] {
		return nil
	}
	if written, listed := g.gen.Puppet.Exports[name]; listed {
		return fmt.Errorf("it collects exported %s resources, which puppet.exports grants only to %s; write %[1]s: {from: '%[3]s', to: '%[2]s,%[4]s'} there", typeName(name), written.To, written.From, h.ID)
	}
	return fmt.Errorf("it collects exported %s resources, which puppet.exports does not grant; add %[1]s: {from: all, to: all} under puppet.exports in bridge.yaml, with narrower patterns if you can, or %[1]s: ignore", typeName(name))
}

// sources returns the test for the hosts that some of the collectors may collect from.
func (g *grants) sources(collectors []*inventory.Host) func(*inventory.Host) bool {
	var used []grant
	for _, grant := range g.byType {
		if slices.ContainsFunc(collectors, func(h *inventory.Host) bool { return grant.to[h.ID] }) {
			used = append(used, grant)
		}
	}
	return func(h *inventory.Host) bool {
		return slices.ContainsFunc(used, func(grant grant) bool { return grant.from[h.ID] })
	}
}

// collect returns what other hosts export for a query, as a list of [HOST, EXPORT].
func (g *grants) collect(h *inventory.Host, q query) ([]byte, error) {
	reports, err := g.gen.Reports.All(facts.Puppet)
	if err != nil {
		return nil, err
	}
	found := [][2]any{}
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		report, listed := reports[id], g.gen.Fleet.Host(id) != nil
		if id == h.ID || listed && !g.byType[q.Type].from[id] || !listed && g.gen.HasLeft(id, report) {
			continue
		}
		if report.Problem != nil && !listed {
			return nil, fmt.Errorf("the exports of %s, which is out of sight, cannot be read: %w", id, report.Problem)
		}
		for i, item := range report.Shared {
			if item.Type != q.Type || !listed && item.Withheld {
				continue
			}
			if matches, err := g.exportsOf(report)[i].matches(q.Filter); err != nil {
				return nil, err
			} else if matches {
				found = append(found, [2]any{id, item.Data})
			}
		}
	}
	return json.Marshal(found)
}

func (g *grants) exportsOf(report *facts.Report) []export {
	if exports, ok := g.parsed.Load(report); ok {
		return exports.([]export)
	}
	exports := make([]export, len(report.Shared))
	for i, item := range report.Shared {
		_ = json.Unmarshal(item.Data, &exports[i]) // it was checked when it was stored
	}
	g.parsed.Store(report, exports)
	return exports
}
