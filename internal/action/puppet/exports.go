package puppet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/inventory"
)

// collect returns what other hosts export for a query.
func (g *grants) collect(collector *inventory.Host, q query) (action.Answer, error) {
	key, _ := json.Marshal(q)
	shares, err := facts.Derived[action.Tally](g.gen.Reports, g, string(key)).Now(g.gen.Reports, facts.Puppet,
		func() ([]string, error) { return g.candidates(q) },
		func(ids []string) (shares []*action.Share, _ error) {
			for _, id := range ids {
				data, err := g.shareOf(id, q)
				if err != nil {
					return nil, err
				}
				if data != nil {
					shares = append(shares, &action.Share{Host: id, Data: data})
				}
			}
			return shares, nil
		})
	return withoutOwn(shares, collector), err
}

// withoutOwn returns an answer whose field found lists [HOST, EXPORT] for each export of the other hosts.
func withoutOwn(shares action.Shares, collector *inventory.Host) action.Answer {
	return action.Answer{Stamp: shares.Sums[""].With(shares.SumOf(collector.ID)).String(), Data: func() ([]byte, error) {
		data, comma := []byte(`{"found":[`), ""
		for _, share := range shares.List {
			if share.Host != collector.ID {
				data, comma = append(append(data, comma...), share.Data...), ","
			}
		}
		return append(data, "]}"...), nil
	}}
}

// shareOf returns what one host exports for a query, as items of a JSON list, or nil.
func (g *grants) shareOf(id string, q query) ([]byte, error) {
	// A host that is not in the inventory has either left it, or is in a region that is down.
	report, inInventory := g.gen.Reports.Get(facts.Puppet, id), g.gen.Fleet.Host(id) != nil
	if g.gen.HasLeft(id, report) {
		return nil, nil
	}
	if report.Problem != nil && !inInventory {
		return nil, fmt.Errorf("the stored exports of %s cannot be read, and its region is down, so it cannot be asked again: %w", id, report.Problem)
	}
	var found [][2]any
	for i, item := range report.Shared {
		if item.Type != q.Type {
			continue
		}
		matches, err := g.exportsOf(report)[i].matches(q.Filter)
		switch {
		case err != nil:
			return nil, err
		case !matches:
		case g.takesFrom(q.Type, id), !inInventory && !item.Withheld:
			found = append(found, [2]any{id, item.Data})
		default:
			g.warnDropped(id, q.Type)
		}
	}
	list, err := json.Marshal(found)
	if err != nil || found == nil {
		return nil, err
	}
	return list[1 : len(list)-1], nil
}

// exportsOf returns a report's shared items, parsed, in the same order.
func (g *grants) exportsOf(report *facts.Report) []export {
	if parsed, ok := g.parsed.Load(report); ok {
		return parsed.([]export)
	}
	parsed := make([]export, len(report.Shared))
	for i, item := range report.Shared {
		_ = json.Unmarshal(item.Data, &parsed[i]) // it was checked when it was stored
	}
	g.parsed.Store(report, parsed)
	return parsed
}

// An exportIndex lists the hosts that exported one type when the index was made. Without it, a fleet in which
// each host collects by its own tag would compare every pair of hosts.
type exportIndex struct {
	once       sync.Once
	err        error
	all        []string
	unreadable []string
	byText     map[[2]string][]string // by a field, and a text that it has
}

// candidates returns the hosts that may have exports for a query, unless they have reported since.
func (g *grants) candidates(q query) ([]string, error) {
	index := facts.Derived[exportIndex](g.gen.Reports, g, q.Type)
	index.once.Do(func() {
		var reports map[string]*facts.Report
		reports, index.err = g.gen.Reports.All(facts.Puppet)
		index.byText = map[[2]string][]string{}
		for id, report := range reports {
			if report.Problem != nil {
				index.unreadable = append(index.unreadable, id)
			}
			for i, item := range report.Shared {
				if item.Type == q.Type {
					index.add(id, &g.exportsOf(report)[i])
				}
			}
		}
	})
	return slices.Concat(index.unreadable, index.find(q.Filter)), index.err
}

func (x *exportIndex) add(id string, e *export) {
	add := func(field, text string) {
		x.byText[[2]string{field, text}] = append(x.byText[[2]string{field, text}], id)
	}
	x.all = append(x.all, id)
	add("title", e.Title)
	for _, tag := range e.Tags {
		add("tag", tag)
	}
	for name, value := range e.Parameters {
		if text, ok := value.(string); ok {
			add(name, text)
		}
	}
}

func (x *exportIndex) find(filter []any) []string {
	if len(filter) != 3 {
		return x.all
	}
	field, _ := filter[0].(string)
	text, isText := filter[2].(string)
	left, _ := filter[0].([]any)
	right, _ := filter[2].([]any)
	switch operator, _ := filter[1].(string); {
	case operator == "==" && isText && field == "tag":
		return x.byText[[2]string{field, strings.ToLower(text)}]
	case operator == "==" && isText:
		return x.byText[[2]string{field, text}]
	case operator == "or":
		return slices.Concat(x.find(left), x.find(right))
	case operator == "and":
		return slices.MinFunc([][]string{x.find(left), x.find(right)}, func(a, b []string) int { return len(a) - len(b) })
	}
	return x.all
}
