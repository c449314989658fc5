package puppetdb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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
	if q.conditions++; q.conditions > maxConditions {
		return nil, fmt.Errorf("the query has more than %d conditions; use in, with a list or a subquery", maxConditions)
	}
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
func (q *Query) nodeState(state any) (condition, error) {
	text, _ := state.(string)
	switch text = strings.ToLower(text); text {
	case "any":
		q.anyState = true
		return nil, nil
	case "active", "inactive":
		return func(*cursor) truth { return truthOf(text == "active") }, nil
	}
	return nil, fmt.Errorf(`node_state is "active", "inactive" or "any", not %s`, show(state))
}
