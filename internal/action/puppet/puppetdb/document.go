package puppetdb

import (
	"slices"
	"strconv"
	"strings"

	"bridge/internal/action/puppet/puppetdb/jsonb"
)

// inDocument compares a dotted path. PuppetDB has three kinds of SQL for that, which differ where a key is missing.
func inDocument(f field, op string, operand jsonb.Value) (condition, error) {
	t := compareWith(op, operand)
	switch {
	case op == "~":
		matches, err := matching(operand)
		return matches.on(f), err
	case testsTopKey(f, op):
		return t.on(f), nil
	case slices.ContainsFunc(f.path, func(s step) bool { return digits.Match(s.key.Text()) }):
		return func(c *cursor) truth { return t.of(followKeysOrIndexes(f.get(c), f.path)) }, nil
	}
	return func(c *cursor) truth { return truthOf(f.value(c).Contains(operand)) }, nil
}

func testsTopKey(f field, op string) bool {
	return f.path != nil && op != "null?" && (op != "=" || f.indexed())
}

// withTopKey adds that the first key of a path exists. PuppetDB's SQL has
// no parentheses around the two tests, so a not does not reach this one.
func withTopKey(f field, compare condition) condition {
	key := f.path[0].key
	if strings.HasPrefix(f.name, "trusted.") {
		f.get, key = (*cursor).facts, trustedKey
	}
	return func(c *cursor) truth {
		result := compare(c)
		if result == unknown && f.get(c).Get(key) == nil {
			return no
		}
		return result
	}
}

// followKeysOrIndexes is PostgreSQL's #>.
func followKeysOrIndexes(v jsonb.Value, path []step) jsonb.Value {
	for _, s := range path {
		if v.Type() != jsonb.Array {
			v = v.Get(s.key)
			continue
		}
		index, err := strconv.Atoi(string(s.key.Text()))
		if index < 0 {
			index += len(v.Members())
		}
		if err != nil || index < 0 {
			return nil
		}
		v = v.Item(index)
	}
	return v
}
