package puppetdb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/puppetdb/jsonb"
)

// A truth is one of SQL's three. In this order, and takes the least and or the greatest.
type truth int8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// A condition judges the row that a cursor is at. A nil one stands for a clause that PuppetDB drops.
type condition func(*cursor) truth

func (q *Query) condition(e *entity, node any) (condition, error) {
	op, args := operator(node)
	negated := false
	for ; op == "not" && len(args) == 1; op, args = operator(node) {
		node, negated = args[0], !negated
	}
	if slices.Contains([]string{"=", "<", "<=", ">", ">=", "~", "~>", "null?"}, op) && len(args) == 2 {
		return q.comparison(e, op, args[0], args[1], negated)
	}
	c, err := q.combination(e, node)
	return c.negatedIf(negated), err
}

func (c condition) negatedIf(negated bool) condition {
	if c == nil || !negated {
		return c
	}
	return func(at *cursor) truth { return yes - c(at) }
}

func (q *Query) combination(e *entity, node any) (condition, error) {
	op, args := operator(node)
	switch {
	case (op == "and" || op == "or") && len(args) > 0:
		return q.junction(e, op == "or", args)
	case op == "subquery" && len(args) == 2:
		return q.implicit(e, args[0], args[1])
	case op == "subquery":
		return nil, errors.New("an implicit subquery takes one condition, and no paging; write certname in ENTITY[certname] { ... }")
	case op == "in" && len(args) == 2:
		return q.in(e, args[0], args[1])
	case op == "group_by":
		return nil, errors.New("group by needs a list of fields to return, as in resources[type, count()] { group by type }")
	}
	return nil, fmt.Errorf("%s is not a condition that bridge supports; check its operator and the number of its arguments", show(node))
}

func (q *Query) junction(e *entity, or bool, nodes []any) (condition, error) {
	var parts []condition
	for _, node := range nodes {
		part, err := q.condition(e, node)
		if err != nil {
			return nil, err
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil, nil
	}
	decisive := truthOf(or)
	return func(c *cursor) truth {
		result := yes - decisive
		for _, part := range parts {
			switch part(c) {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}, nil
}

// nodeState knows that every host that a query can see is active.
func nodeState(state any) (condition, error) {
	text, _ := state.(string)
	switch text = strings.ToLower(text); text {
	case "any":
		return nil, nil
	case "active", "inactive":
		return func(*cursor) truth { return truthOf(text == "active") }, nil
	}
	return nil, fmt.Errorf(`node_state is "active", "inactive" or "any", not %s`, show(state))
}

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
	outer, err := q.fields(e, listOf(names))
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

// fit makes a selection the subquery that some fields are looked up in.
func (s *selection) fit(outer []field) error {
	paged := s.limit != unlimited || s.offset > 0
	switch {
	case s.whole || len(s.columns) != len(outer):
		return fmt.Errorf("the subquery on %s must return as many fields as come before in, which is %d", s.entity.name, len(outer))
	case s.count != nil || s.grouped && paged:
		return errors.New("a subquery cannot have count(), or group by with limit or offset; make it a query of its own")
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
