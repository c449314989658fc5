package puppetdb

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"bridge/internal/action/puppet/puppetdb/jsonb"
	"bridge/internal/action/puppet/puppetdb/pgregex"
)

// A test judges a value that is not SQL's NULL.
type test func(jsonb.Value) truth

// on applies a test to a field.
func (t test) on(f field) condition {
	return func(c *cursor) truth { return t.of(f.value(c)) }
}

func (t test) of(v jsonb.Value) truth {
	if len(v) == 0 {
		return unknown
	}
	return t(v)
}

func (q *Query) comparison(e *entity, op string, name, operand any, negated bool) (condition, error) {
	c, err := q.plainComparison(e, op, name, operand)
	if f, unknown := e.field(name); err == nil && unknown == nil && testsTopKey(f, op) {
		return withTopKey(f, c.negatedIf(negated)), nil
	}
	return c.negatedIf(negated), err
}

func (q *Query) plainComparison(e *entity, op string, name, operand any) (condition, error) {
	if family, key := operator(name); len(key) == 1 {
		return q.compound(e, op, family, key[0], operand)
	}
	text, isText := operand.(string)
	switch {
	case name == "node_state" && op == "=":
		return q.nodeState(operand)
	case name == "type" && op == "=" && text == "any":
		return nil, errors.New(`PuppetDB ignores type = "any"; leave it out`)
	case name == "tag" && e.name == "resources" && isText:
		name, operand = "tags", strings.ToLower(text)
	}
	f, err := e.field(name)
	switch {
	case err != nil:
		return nil, err
	case op == "=" && operand == nil && (f.kind != documentKind || e.name == "resources"):
		return isNull(f, true)
	case op == "null?":
		return isNull(f, operand)
	}
	value, err := literal(operand)
	if err != nil {
		return nil, err
	}
	if f.kind == documentKind && f.path != nil && op != "~>" {
		return inDocument(f, op, value)
	}
	t, err := newTest(f, op, value)
	if op == "~" && f.kind == textKind { // PuppetDB adds that it is not NULL
		return func(c *cursor) truth { return truthOf(t.of(f.value(c)) == yes) }, err
	}
	return t.on(f), err
}

// compound reads a comparison whose field is a pair, such as ["fact", name].
func (q *Query) compound(e *entity, op, family string, key, operand any) (condition, error) {
	value, err := literal(operand)
	name, named := key.(string)
	switch t := value.Type(); {
	case err != nil:
		return nil, err
	case family == "node" && name == "active" && op == "=" && t == jsonb.Boolean:
		return func(*cursor) truth { return truthOf(operand == true) }, nil
	case family == "fact" && named && (op == "=" && t != jsonb.Array || op == "~" || orders[op] != nil && t == jsonb.Number):
		return q.byFact(e, op, name, operand)
	case family == "parameter" && named && op == "=" && e.name == "resources":
		key := jsonb.Quote(name) // PuppetDB compares the texts here, so 1 is not 1.0
		return func(c *cursor) truth { return truthOf(bytes.Equal(c.at(parametersColumn, c.resource).Get(key), value)) }, nil
	}
	return nil, fmt.Errorf("bridge does not support %s on %s; use a dotted path, such as parameters.NAME or facts.NAME", show([]any{op, []any{family, key}, operand}), e.name)
}

// literal takes what PuppetDB does: a scalar, or a list of strings and integers.
func literal(operand any) (jsonb.Value, error) {
	_, isList := operand.([]any)
	for _, item := range listOf(operand) {
		valid := false
		switch item := item.(type) {
		case string:
			valid = !strings.Contains(item, "\x00")
		case bool:
			valid = !isList
		case json.Number:
			_, err := item.Int64()
			valid = err == nil || !isList && strings.ContainsAny(string(item), ".eE")
		}
		if !valid {
			return nil, fmt.Errorf("a query cannot compare with %s; use a string, a number, a boolean, or a list of strings and integers", show(operand))
		}
	}
	return jsonb.From(operand)
}

func isNull(f field, operand any) (condition, error) {
	wanted, ok := operand.(bool)
	switch {
	case !ok:
		return nil, fmt.Errorf("null? takes true or false, not %s", show(operand))
	case f.indexed():
		return nil, fmt.Errorf("PuppetDB ignores the index when it tests whether %q is null; compare it with a value", f.name)
	case strings.Contains(f.name, "/"):
		return nil, fmt.Errorf("PuppetDB cannot test whether %q is null, since it has a slash; compare it with a value", f.name)
	case f.kind == documentKind || f.kind == valueKind: // a key that is missing is neither null nor not null
		return test(func(v jsonb.Value) truth { return truthOf(v.Type() == jsonb.Null == wanted) }).on(f), nil
	}
	return func(c *cursor) truth { return truthOf(len(f.value(c)) == 0 == wanted) }, nil
}

// orders has the results of jsonb.Compare that satisfy each operator.
var orders = map[string]func(int) bool{
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

func compareWith(op string, operand jsonb.Value) test {
	if holds := orders[op]; holds != nil {
		return func(v jsonb.Value) truth { return truthOf(holds(jsonb.Compare(v, operand))) }
	}
	return func(v jsonb.Value) truth { return truthOf(jsonb.Equal(v, operand)) }
}

func matching(pattern jsonb.Value) (test, error) {
	if pattern.Type() != jsonb.String {
		return nil, fmt.Errorf("~ takes a regular expression in a string, not %.100s", pattern)
	}
	re, err := pgregex.Compile(string(pattern.Text()))
	return func(v jsonb.Value) truth {
		if v.Type() == jsonb.Null {
			return unknown
		}
		return truthOf(re.Match(v.Text()))
	}, err
}

func anyItem(t test) test {
	return func(list jsonb.Value) truth {
		for _, item := range list.All() {
			if t(item) == yes {
				return yes
			}
		}
		return no
	}
}

// newTest returns the test of an operator on a field that has no dotted path.
func newTest(f field, op string, operand jsonb.Value) (test, error) {
	ordered, t := orders[op] != nil, operand.Type()
	switch {
	case op == "~" && (f.kind == textKind || f.kind == valueKind):
		return matching(operand)
	case op == "~" && f.kind == tagsKind:
		matches, err := matching(operand)
		return anyItem(matches), err
	case op == "=" && f.kind == tagsKind && t == jsonb.String:
		hasTag := anyItem(compareWith(op, operand))
		return func(tags jsonb.Value) truth { return truthOf(bytes.Contains(tags, operand[1:]) && hasTag(tags) == yes) }, nil
	case op == "~>" && f.kind == pathKind && t == jsonb.Array:
		return matchingPath(operand)
	case ordered && f.kind == valueKind && t == jsonb.Number:
		holds := compareWith(op, operand)
		return func(v jsonb.Value) truth { return truthOf(v.Type() == jsonb.Number && holds(v) == yes) }, nil
	case (ordered || op == "=") && f.kind == timeKind && f.name != "deactivated":
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateOnly} {
			if at, err := time.Parse(layout, string(operand.Text())); err == nil {
				return compareWith(op, timestamp(at)), nil
			}
		}
		return nil, fmt.Errorf(`%.100s is not a timestamp that bridge can read; write it as "2030-01-31T12:00:00Z"`, operand)
	case (ordered || op == "=") && f.kind == numberKind && t == jsonb.Number,
		op == "=" && (f.kind == valueKind || f.kind == textKind && t == jsonb.String ||
			f.kind == booleanKind && t == jsonb.Boolean || f.kind == pathKind && t == jsonb.Array):
		return compareWith(op, operand), nil
	}
	return nil, fmt.Errorf("the field %q cannot be compared by %s with %.100s; check the operator, and the type of the value", f.name, op, operand)
}

var digits = regexp.MustCompile(`^\d+$`)

// matchingPath is ~>. An integer matches only an index, and a string of digits only a key.
func matchingPath(patterns jsonb.Value) (test, error) {
	var tests []test
	for _, pattern := range patterns.All() {
		matches, err := matching(jsonb.Quote(string(pattern.Text())))
		if err != nil {
			return nil, err
		}
		typed := pattern.Type() == jsonb.Number || digits.Match(pattern.Text())
		tests = append(tests, func(v jsonb.Value) truth {
			return truthOf((!typed || v.Type() == pattern.Type()) && matches(v) == yes)
		})
	}
	return func(path jsonb.Value) truth {
		rest := tests
		for _, part := range path.All() {
			if len(rest) == 0 || rest[0](part) != yes {
				return no
			}
			rest = rest[1:]
		}
		return truthOf(len(rest) == 0)
	}, nil
}

func (q *Query) inArray(e *entity, name, operand any) (condition, error) {
	items, _ := operand.([]any)
	if family, key := operator(name); family == "fact" && len(key) == 1 {
		if len(items) == 0 || slices.ContainsFunc(items, func(item any) bool { return javaType(item) != javaType(items[0]) }) {
			return nil, fmt.Errorf("the values that %s is looked up in must be of one type", show(name))
		}
		return q.byFact(e, "in", key[0], []any{"array", items})
	}
	f, err := e.field(name)
	switch {
	case err != nil:
		return nil, err
	case f.kind != textKind && f.kind != valueKind && f.kind != pathKind:
		return nil, fmt.Errorf("%q cannot be looked up in a list; compare it with each value, and join those with or", f.name)
	case items == nil || len(items) == 0 && f.kind == pathKind:
		return nil, fmt.Errorf("in takes a list of values, not %s", show(operand))
	}
	keys := map[string]bool{}
	for _, item := range items {
		value, err := literal(item)
		if err != nil {
			return nil, err
		}
		if f.kind == textKind && (value.Type() == jsonb.Boolean || javaType(item) == "integer") {
			value = jsonb.Quote(string(value))
		}
		if _, err := newTest(f, "=", value); err != nil {
			return nil, err
		}
		keys[string(value.AppendKey(nil))] = true
	}
	return func(c *cursor) truth {
		v := f.value(c)
		if len(v) == 0 && len(keys) > 0 {
			return unknown
		}
		c.scratch = v.AppendKey(c.scratch[:0])
		return truthOf(keys[string(c.scratch)])
	}, nil
}

func javaType(item any) string {
	if number, ok := item.(json.Number); ok && !strings.ContainsAny(string(number), ".eE") {
		return "integer"
	}
	return fmt.Sprintf("%T", item)
}
