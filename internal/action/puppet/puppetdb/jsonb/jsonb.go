// Package jsonb holds JSON as PostgreSQL's type of that name does. A value is
// kept as text in one canonical spelling, so it can be searched without being parsed.
package jsonb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxDepth = 200

// A Value is canonical JSON: it has no spaces and no needless escapes, and an
// object's keys are sorted by length and then by bytes. The empty Value is SQL's NULL.
type Value []byte

// A Type is one of JSON's, in the order in which they sort.
type Type int

// The types. Missing is that of SQL's NULL.
const (
	Null Type = iota
	String
	Number
	Boolean
	Array
	Object
	Missing
)

// Type returns the value's type.
func (v Value) Type() Type {
	if len(v) == 0 {
		return Missing
	}
	switch v[0] {
	case 'n':
		return Null
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// From returns the canonical form of what encoding/json makes of x.
func From(x any) (Value, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(x); err != nil {
		return nil, err
	}
	return appendCanonical(make([]byte, 0, text.Len()), bytes.TrimSpace(text.Bytes()), 0)
}

// appendCanonical takes any JSON that is valid and has no spaces.
func appendCanonical(out []byte, v Value, depth int) (_ Value, err error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("a value is nested more than %d deep", maxDepth)
	}
	switch v.Type() {
	case String:
		if bytes.IndexByte(v, '\\') >= 0 || !utf8.Valid(v) {
			return append(out, Quote(string(v.Text()))...), nil
		}
	case Number:
		if bytes.ContainsAny(v, ".eE") {
			return appendFloat(out, v)
		}
	case Array, Object:
		out = append(out, v[0])
		for i, m := range v.sortedMembers() {
			if i > 0 {
				out = append(out, ',')
			}
			if m.Key != nil {
				out = append(append(out, Quote(string(m.Key.Text()))...), ':')
			}
			if out, err = appendCanonical(out, m.Value, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, v[len(v)-1]), nil
	}
	return append(out, v...), nil
}

// appendFloat spells a number as it is once Java has sent it to PostgreSQL,
// where a whole one of ten million or more becomes an integer.
func appendFloat(out []byte, v Value) (Value, error) {
	f, err := strconv.ParseFloat(string(v), 64)
	if err != nil {
		return nil, fmt.Errorf("the number %.30s is out of range", v)
	}
	if f == math.Trunc(f) && math.Abs(f) < 1e7 {
		return fmt.Appendf(out, "%d.0", int(f)), nil
	}
	return strconv.AppendFloat(out, f, 'f', -1, 64), nil
}

// A Member is an object's key and value, or an array's item with no key.
type Member struct{ Key, Value Value }

// Members lists what All yields.
func (v Value) Members() (members []Member) {
	for key, value := range v.All() {
		members = append(members, Member{key, value})
	}
	return members
}

func (v Value) sortedMembers() []Member {
	members := v.Members()
	if v.Type() == Array {
		return members
	}
	order := func(a, b Member) int {
		x, y := a.Key.Text(), b.Key.Text()
		return cmp.Or(len(x)-len(y), bytes.Compare(x, y))
	}
	slices.Reverse(members) // so that the last of two equal keys stays
	slices.SortStableFunc(members, order)
	return slices.CompactFunc(members, func(a, b Member) bool { return order(a, b) == 0 })
}

// Quote returns a text as a Value. PostgreSQL cannot hold a NUL, so PuppetDB replaces it.
func Quote(text string) Value {
	out := append(make([]byte, 0, len(text)+2), '"')
	for _, r := range text {
		switch {
		case r == 0:
			out = utf8.AppendRune(out, utf8.RuneError)
		case r >= ' ' && r != '"' && r != '\\':
			out = utf8.AppendRune(out, r)
		default:
			if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
				out = append(out, '\\', `"\bfnrt`[i])
			} else {
				out = fmt.Appendf(out, `\u%04x`, r)
			}
		}
	}
	return append(out, '"')
}

// Text is PostgreSQL's ->>: a string without its quotes, nil for null, and anything else as it is printed.
func (v Value) Text() []byte {
	switch v.Type() {
	case Null, Missing:
		return nil
	case String:
		if bytes.IndexByte(v, '\\') < 0 {
			return v[1 : len(v)-1]
		}
		var text string
		_ = json.Unmarshal(v, &text) // a Value is valid
		return []byte(text)
	}
	var out []byte
	for i, next := 0, 0; i < len(v); i = next {
		if next = i + 1; v[i] == '"' {
			next = v.endOfString(i)
		}
		if out = append(out, v[i:next]...); v[i] == ',' || v[i] == ':' {
			out = append(out, ' ')
		}
	}
	return out
}

// All yields an object's keys and values, or an array's items with nil for a key.
func (v Value) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if t := v.Type(); t != Array && t != Object {
			return
		}
		for i := 1; i < len(v)-1; {
			var key Value
			if v[0] == '{' {
				key = v[i:v.endOfString(i)]
				i += len(key) + 1
			}
			end := v.endOfValue(i)
			if !yield(key, v[i:end:end]) {
				return
			}
			i = end + 1
		}
	}
}

func (v Value) endOfString(start int) int {
	for i := start + 1; ; i++ {
		i += bytes.IndexByte(v[i:], '"')
		escapes := 0
		for v[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i + 1
		}
	}
}

// endOfValue returns the place of the comma or bracket that follows a member.
func (v Value) endOfValue(i int) int {
	for depth := 0; ; i++ {
		switch v[i] {
		case '"':
			i = v.endOfString(i) - 1
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth < 0 {
				return i
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
}

// Get returns an object's value for a key.
func (v Value) Get(key Value) Value {
	if v.Type() != Object || !bytes.Contains(v, key[1:]) { // a quote is too common to search for
		return nil
	}
	for k, value := range v.All() {
		if bytes.Equal(k, key) {
			return value
		}
	}
	return nil
}

// Item returns an array's item. To PostgreSQL's ->, a scalar is an array of one.
func (v Value) Item(index int) Value {
	switch t := v.Type(); {
	case t == Object:
		return nil
	case t != Array && index == 0:
		return v
	}
	for _, item := range v.All() {
		if index--; index < 0 {
			return item
		}
	}
	return nil
}

// Reordered returns the JSON with the members of each object in it rearranged.
func (v Value) Reordered(arrange func([]Member)) []byte {
	if v.Type() != Array && v.Type() != Object {
		return v
	}
	members := v.Members()
	for i, m := range members {
		members[i].Value = m.Value.Reordered(arrange)
	}
	if v.Type() == Object {
		arrange(members)
	}
	return Join(nil, v.Type(), members)
}

// Join appends an array or an object, with its members as they are. One that is missing is written as null.
func Join(out []byte, t Type, members []Member) []byte {
	brackets := "[]"
	if t == Object {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		if t == Object {
			out = append(append(out, m.Key...), ':')
		}
		if out = append(out, m.Value...); len(m.Value) == 0 {
			out = append(out, "null"...)
		}
	}
	return append(out, brackets[1])
}
