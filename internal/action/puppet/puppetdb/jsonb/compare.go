package jsonb

import (
	"bytes"
	"cmp"
	"math/big"
	"slices"
	"strconv"
)

// Compare orders values as PostgreSQL does, with strings in the order of their bytes and SQL's NULL last.
func Compare(a, b Value) int {
	// An empty array sorts before every scalar, but only at the top.
	switch x, y := string(a) == "[]", string(b) == "[]"; {
	case x && !y:
		return -1
	case y && !x:
		return 1
	}
	return compare(a, b)
}

func compare(a, b Value) int {
	if order := cmp.Compare(a.Type(), b.Type()); order != 0 {
		return order
	}
	switch a.Type() {
	case String:
		return bytes.Compare(a.Text(), b.Text())
	case Number:
		return compareNumbers(string(a), string(b))
	case Array, Object:
		x, y := a.Members(), b.Members()
		if len(x) != len(y) {
			return cmp.Compare(len(x), len(y))
		}
		return slices.CompareFunc(x, y, func(m, n Member) int {
			return cmp.Or(compare(m.Key, n.Key), compare(m.Value, n.Value))
		})
	}
	return bytes.Compare(a, b)
}

func compareNumbers(a, b string) int {
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	if x != y || a == b {
		return cmp.Compare(x, y)
	}
	exactA, _ := new(big.Rat).SetString(a)
	exactB, _ := new(big.Rat).SetString(b)
	return exactA.Cmp(exactB)
}

// Equal is Compare(a, b) == 0, but faster.
func Equal(a, b Value) bool {
	if a.Type() == String {
		return bytes.Equal(a, b)
	}
	return compare(a, b) == 0
}

// Contains is PostgreSQL's @> below the top, for a part that has no objects in it.
func (v Value) Contains(part Value) bool {
	if v.Type() != Array || part.Type() != Array {
		return Equal(v, part)
	}
	items := v.Members()
	for _, wanted := range part.All() {
		if !slices.ContainsFunc(items, func(m Member) bool { return m.Value.Contains(wanted) }) {
			return false
		}
	}
	return true
}

// AppendKey appends bytes that are the same for equal values, such as 1 and 1.0, and for no others.
func (v Value) AppendKey(out []byte) []byte {
	switch v.Type() {
	case Number:
		v = bytes.TrimSuffix(v, []byte(".0"))
	case Array, Object:
		out = append(out, v[0])
		for key, value := range v.All() {
			out = value.AppendKey(append(out, key...))
		}
		v = v[len(v)-1:]
	}
	return append(append(out, v...), 0)
}
