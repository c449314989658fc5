package puppetdb

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// maxFieldName is PostgreSQL's limit on the name of a column.
const maxFieldName = 63

// A selection is a query or a subquery, checked and ready to run.
type selection struct {
	entity  *entity
	where   condition // or nil
	columns []field
	whole   bool   // it has no projection
	count   *field // what count() counts, if it is there
	grouped bool   // by count() or by group by
	groups  []field
	order   []ordering

	offset, limit int
}

type ordering struct {
	field
	descending bool
}

const unlimited = math.MaxInt32

// operator splits a node of an AST. It returns "" for anything else.
func operator(node any) (string, []any) {
	if list, _ := node.([]any); len(list) > 0 {
		op, _ := list[0].(string)
		return op, list[1:]
	}
	return "", nil
}

// listOf takes a list, or one item in its place.
func listOf(node any) []any {
	if list, ok := node.([]any); ok {
		return list
	}
	return []any{node}
}

func isPaging(node any) bool {
	op, _ := operator(node)
	return op == "limit" || op == "offset" || op == "order_by"
}

// from reads ["from", entity, filter, paging...].
func (q *Query) from(node any) (*selection, error) {
	op, args := operator(node)
	if op != "from" || len(args) == 0 {
		return nil, fmt.Errorf(`a query must have the form ["from", entity, ...], not %s`, show(node))
	}
	e, err := findEntity(args[0])
	if err != nil {
		return nil, err
	}
	s, args := &selection{entity: e, limit: unlimited}, args[1:]
	if len(args) > 0 && !isPaging(args[0]) {
		if op, parts := operator(args[0]); op == "extract" && len(parts) > 0 {
			err = q.extract(s, parts[0], parts[1:])
		} else {
			s.where, err = q.condition(e, args[0])
		}
		if args = args[1:]; err != nil {
			return nil, err
		}
	}
	if s.whole = s.columns == nil && s.count == nil; s.whole {
		s.columns = e.fields
	}
	if err := s.addPaging(args); err != nil {
		return nil, err
	}
	return s, s.checkGroups()
}

// extract reads a projection, and the filter and the group_by that may follow it.
func (q *Query) extract(s *selection, columns any, rest []any) (err error) {
	for _, name := range listOf(columns) {
		if err := s.addColumn(name); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		if op, names := operator(rest[len(rest)-1]); op == "group_by" && len(names) > 0 {
			s.grouped, rest = true, rest[:len(rest)-1]
			if s.groups, err = s.entity.fieldsNamed(names); err != nil {
				return err
			}
		}
	}
	if len(rest) > 1 {
		return fmt.Errorf("extract takes fields, one condition and a group_by, but it also has %s", show(rest[1]))
	}
	if len(rest) == 1 && rest[0] != nil {
		s.where, err = q.condition(s.entity, rest[0])
	}
	return err
}

func (e *entity) fieldsNamed(names []any) (fields []field, _ error) {
	for _, name := range names {
		f, err := e.field(name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func has(fields []field, name string) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return f.name == name })
}

func (s *selection) addColumn(name any) error {
	if op, args := operator(name); op == "function" && len(args) > 0 {
		return s.addCount(args[0], args[1:])
	}
	f, err := s.entity.field(name)
	switch {
	case err != nil:
		return err
	case f.indexed():
		return fmt.Errorf("PuppetDB cannot return a field with an index, such as %s; ask for the whole list", show(name))
	case s.entity.name == "resources" && strings.Contains(f.name, "/"):
		return fmt.Errorf("PuppetDB cannot return %s, whose name has a slash; ask for a shorter path", show(name))
	case len(f.name) > maxFieldName:
		return fmt.Errorf("PuppetDB cannot return %s, whose name has more than %d bytes; ask for a shorter path", show(name), maxFieldName)
	case slices.ContainsFunc(s.columns, func(other field) bool { return strings.EqualFold(other.name, f.name) }):
		return fmt.Errorf("the query asks for %s twice; remove one", show(name))
	}
	s.columns = append(s.columns, f)
	return nil
}

func (s *selection) addCount(function any, args []any) (err error) {
	if function != "count" {
		return fmt.Errorf("bridge does not support the function %s, but only count(); ask for the field, and work on the answer in Puppet", show(function))
	}
	counted := certname
	if len(args) > 0 {
		if counted, err = s.entity.field(args[0]); err != nil {
			return err
		}
	}
	if len(args) > 1 || s.count != nil || counted.kind == valueKind || counted.path != nil {
		return errors.New("a query can have one count(), of rows or of one field that is neither value nor a dotted path")
	}
	s.count, s.grouped = &counted, true
	return nil
}

func (s *selection) addPaging(clauses []any) (err error) {
	seen := map[string]bool{}
	for _, clause := range clauses {
		op, args := operator(clause)
		switch {
		case !isPaging(clause) || len(args) != 1:
			return fmt.Errorf("expected order_by, limit or offset with one argument, not %s; group by needs a list of fields to return", show(clause))
		case seen[op]:
			return fmt.Errorf("the query has %s twice; remove one", op)
		case op == "limit":
			s.limit, err = rowCount(op, args[0])
		case op == "offset":
			s.offset, err = rowCount(op, args[0])
		default:
			err = s.orderBy(args[0])
		}
		if seen[op] = true; err != nil {
			return err
		}
	}
	return nil
}

func rowCount(op string, arg any) (int, error) {
	number, _ := arg.(json.Number)
	n, err := number.Int64()
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s takes an integer that is not negative, not %s", op, show(arg))
	}
	return int(min(n, unlimited)), nil
}

func (s *selection) orderBy(arg any) error {
	list, _ := arg.([]any)
	if len(list) == 0 {
		return fmt.Errorf("order_by takes a list of fields, not %s", show(arg))
	}
	for _, item := range list {
		pair, isPair := item.([]any)
		if !isPair {
			pair = []any{item, "asc"}
		}
		if len(pair) != 2 || pair[1] != "asc" && pair[1] != "desc" {
			return fmt.Errorf(`order_by takes a field, or a field with "asc" or "desc", not %s`, show(item))
		}
		f, err := s.entity.field(pair[0])
		if err != nil {
			return err
		}
		if f.path != nil || f.kind == tagsKind {
			return fmt.Errorf("a query cannot order by %q; sort the answer in Puppet", f.name)
		}
		s.order = append(s.order, ordering{f, pair[1] == "desc"})
	}
	return nil
}

func (s *selection) checkGroups() error {
	if !s.grouped {
		return nil
	}
	for _, f := range append(s.orderFields(), s.columns...) {
		if !has(s.groups, f.name) {
			return fmt.Errorf("the query counts or groups its rows, so it can return or order by %q only if it groups by it; add it to group by", f.name)
		}
	}
	for _, f := range s.groups {
		if f.kind == pathKind || strings.ContainsAny(f.name, "-/") {
			return fmt.Errorf("PuppetDB cannot group by %q; count the rows in Puppet", f.name)
		}
		if f.path != nil && !has(s.columns, f.name) {
			return fmt.Errorf("PuppetDB can group by %q only if the query returns it; add it to the fields", f.name)
		}
	}
	return nil
}

// checkTop refuses what PuppetDB fails on in the outermost query, where it leaves out the tables that only order by or group by needs.
func (q *Query) checkTop() error {
	s := q.top
	if s.limit == 0 {
		return errors.New("limit takes an integer that is greater than 0")
	}
	for _, f := range append(s.orderFields(), s.groups...) {
		joined := strings.HasSuffix(f.name, "environment") || strings.HasSuffix(f.name, "_timestamp") ||
			q.anyState && s.entity.name == "inventory" && f.name == "certname"
		if joined && s.entity.name != "resources" && !has(s.columns, f.name) {
			return fmt.Errorf("this query on %s can order or group by %q only if it returns it; add it to the fields", s.entity.name, f.name)
		}
	}
	return nil
}

func (s *selection) orderFields() (fields []field) {
	for _, o := range s.order {
		fields = append(fields, o.field)
	}
	return fields
}
