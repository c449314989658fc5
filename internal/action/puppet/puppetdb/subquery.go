package puppetdb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action/puppet/puppetdb/jsonb"
)

// implicit joins two entities as PuppetDB does.
func (q *Query) implicit(e *entity, name, filter any) (condition, error) {
	other, err := findEntity(name)
	if err != nil {
		return nil, err
	}
	columns := []any{"certname"}
	switch {
	case e.name == "resources" && other.name != "nodes":
		return nil, fmt.Errorf("PuppetDB has no implicit subquery from resources to %s; write certname in %[1]s[certname] { ... }", other.name)
	case e != other && has(e.fields, "name") && has(other.fields, "name"):
		columns = append(columns, "name")
	}
	return q.in(e, columns, []any{"from", name, []any{"extract", columns, filter}})
}

// byFact reads a condition on ["fact", name].
func (q *Query) byFact(e *entity, op string, name, value any) (condition, error) {
	filter := []any{"and", []any{"=", "name", name}, []any{op, "value", value}}
	return q.in(e, "certname", []any{"extract", "certname", []any{"select_facts", filter}})
}

func (q *Query) in(e *entity, names, source any) (condition, error) {
	op, args := operator(source)
	if op == "array" && len(args) == 1 {
		return q.inArray(e, names, args[0])
	}
	outer, err := e.fieldsNamed(listOf(names))
	if err != nil {
		return nil, err
	}
	read := q.selected
	if op == "from" {
		read = q.from
	}
	s, err := read(source)
	if err != nil {
		return nil, err
	}
	if err := s.fit(outer); err != nil {
		return nil, err
	}
	if q.subqueries = append(q.subqueries, s); len(q.subqueries) > maxSubqueries {
		return nil, fmt.Errorf("the query has more than %d subqueries; join their conditions with or", maxSubqueries)
	}
	return func(c *cursor) truth { return c.sets[s].has(c, outer) }, nil
}

// selected reads the older form of a subquery: ["extract", fields, ["select_ENTITY", filter]].
func (q *Query) selected(node any) (*selection, error) {
	if op, args := operator(node); op == "extract" && len(args) == 2 {
		selector, filter := operator(args[1])
		if name, ok := strings.CutPrefix(selector, "select_"); ok && len(filter) < 2 {
			filter = append(filter, nil)
			if onInventory := asInventory(args[0], name, filter[0]); onInventory != nil {
				name, filter = "inventory", []any{onInventory}
			}
			return q.from([]any{"from", name, []any{"extract", args[0], filter[0]}})
		}
	}
	return nil, fmt.Errorf(`in takes ["array", values], ["from", ...] or ["extract", fields, ["select_ENTITY", condition]], not %s`, show(node))
}

// asInventory follows PuppetDB in rewriting one shape of subquery on facts, which changes how values of other types compare.
func asInventory(column any, entity string, filter any) any {
	and, both := operator(filter)
	if entity != "facts" || column != "certname" && column != "environment" || and != "and" || len(both) != 2 {
		return nil
	}
	equals, name := operator(both[0])
	op, value := operator(both[1])
	if equals != "=" || len(name) != 2 || name[0] != "name" || len(value) != 2 || value[0] != "value" {
		return nil
	}
	text, isText := name[1].(string)
	if _, isList := value[1].([]any); isList || !isText {
		return nil
	}
	return []any{op, "facts." + text, value[1]}
}

// fit makes a selection the subquery that some fields are looked up in.
func (s *selection) fit(outer []field) error {
	paged := s.limit != unlimited || s.offset > 0
	switch {
	case s.whole || len(s.columns) != len(outer):
		return fmt.Errorf("the subquery on %s must return as many fields as come before in, which is %d", s.entity.name, len(outer))
	case s.grouped:
		return errors.New("a subquery cannot have count() or group by; leave them out, or make it a query of its own")
	}
	for i, f := range outer {
		inner := s.columns[i]
		switch {
		case f.kind == textKind && inner.kind == valueKind:
			s.columns[i].get = func(c *cursor) jsonb.Value {
				if text := inner.get(c).Text(); text != nil {
					return jsonb.Quote(string(text))
				}
				return nil
			}
		case f.kind != inner.kind || f.kind == documentKind || f.kind == tagsKind || f.kind == timeKind:
			return fmt.Errorf("%q cannot be looked up in the %q of a subquery; ask two queries, and join them in Puppet", f.name, inner.name)
		}
	}
	for _, o := range s.order {
		if !has(s.columns, o.name) {
			return fmt.Errorf("a subquery can order only by the fields that it returns, and not by %q", o.name)
		}
	}
	if !paged { // then only distinct rows matter
		s.grouped, s.groups, s.order = true, s.columns, nil
	}
	return nil
}

// A set is the answer of a subquery.
type set struct {
	keys      map[string]bool
	all       []*row
	withNulls []*row
}

func newSet(rows []*row) *set {
	s := &set{keys: map[string]bool{}, all: rows}
	for _, r := range rows {
		if slices.ContainsFunc(r.columns, func(v jsonb.Value) bool { return len(v) == 0 }) {
			s.withNulls = append(s.withNulls, r)
			continue
		}
		var key []byte
		for _, v := range r.columns {
			key = v.AppendKey(key)
		}
		s.keys[string(key)] = true
	}
	return s
}

// has is SQL's IN, which is unknown if only a NULL keeps a row from matching.
func (s *set) has(c *cursor, fields []field) truth {
	doubtful := s.withNulls
	c.scratch = c.scratch[:0]
	for i := range fields {
		v := fields[i].value(c)
		if c.scratch = v.AppendKey(c.scratch); len(v) == 0 {
			doubtful = s.all
		}
	}
	if s.keys[string(c.scratch)] {
		return yes
	}
	for _, r := range doubtful {
		if slices.EqualFunc(fields, r.columns, func(f field, theirs jsonb.Value) bool {
			ours := f.value(c)
			return len(ours) == 0 || len(theirs) == 0 || jsonb.Equal(ours, theirs)
		}) {
			return unknown
		}
	}
	return no
}
