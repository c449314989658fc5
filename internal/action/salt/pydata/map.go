// Package pydata holds the values that travel between bridge and Salt's Python,
// such as pillar. They keep what Go's maps and plain JSON would lose: the order
// and the types of keys, bytes, and the difference between 1 and 1.0.
package pydata

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// tag marks what JSON cannot otherwise carry between here and Python. A key
// that is not text is the tag and then the key as JSON. Bytes are the object
// {tag+"bytes": base64}, and an infinity or NaN is {tag+"float": text}.
const tag = "\x00"

// A Map is a Python dictionary. It keeps the order and the types of its keys,
// since a template that loops over it writes them into files. Its values are
// nil, bool, int, float64, json.Number, string, []any and *Map. A nil Map is empty.
type Map struct {
	keys   []string
	values map[string]any
}

// Keys returns the keys in order. The caller must not change the slice.
func (m *Map) Keys() []string {
	if m == nil {
		return nil
	}
	return m.keys
}

// KeyText returns one of a Map's keys as plain text, whatever its type is.
func KeyText(key string) string { return strings.TrimPrefix(key, tag) }

// Set gives a key a value. A new key goes last.
func (m *Map) Set(key string, value any) {
	if m.values == nil {
		m.values = map[string]any{}
	}
	if !m.Has(key) {
		m.keys = append(m.keys, key)
	}
	m.values[key] = value
}

// Has reports whether m has a key, even with the value nil.
func (m *Map) Has(key string) bool {
	if m == nil {
		return false
	}
	_, ok := m.values[key]
	return ok
}

// Get returns the value of a key, or nil.
func (m *Map) Get(key string) any {
	if m == nil {
		return nil
	}
	return m.values[key]
}

// Child returns the mapping under a key, or nil.
func (m *Map) Child(key string) *Map {
	child, _ := m.Get(key).(*Map)
	return child
}

// All yields the entries in order.
func (m *Map) All(yield func(string, any) bool) {
	if m == nil {
		return
	}
	for _, key := range m.keys {
		if !yield(key, m.values[key]) {
			return
		}
	}
}

// Merge returns layers as one, the last winning. Mappings merge, and all else,
// lists included, is replaced. No layer is changed.
func Merge(layers ...*Map) *Map { return MergeWith(false, layers...) }

// MergeWith is like Merge. If joinLists is set, a list gains the later items that it
// lacks, as under Salt's pillar_merge_lists.
func MergeWith(joinLists bool, layers ...*Map) *Map {
	merged := &Map{}
	for _, layer := range layers {
		for key, value := range layer.All {
			switch over := value.(type) {
			case *Map:
				if merged.Child(key) != nil {
					value = MergeWith(joinLists, merged.Child(key), over)
				}
			case []any:
				under, ok := merged.Get(key).([]any)
				if ok && joinLists {
					known := func(item any) bool {
						return slices.ContainsFunc(under, func(old any) bool { return reflect.DeepEqual(Plain(old), Plain(item)) })
					}
					value = append(slices.Clip(under), slices.DeleteFunc(slices.Clone(over), known)...)
				}
			}
			merged.Set(key, value)
		}
	}
	return merged
}

// Plain returns m as Go's own maps, with every key as text. A number is an int,
// or else a json.Number; an infinity or NaN is text.
func (m *Map) Plain() map[string]any {
	result := map[string]any{}
	for key, value := range m.All {
		result[KeyText(key)] = Plain(value)
	}
	return result
}

// Plain is like Map.Plain, for any value.
func Plain(value any) any {
	switch v := value.(type) {
	case *Map:
		return v.Plain()
	case []any:
		return ListOf(v, Plain)
	case float64:
		if number, _ := appendJSON(nil, v); number[0] != '{' {
			return json.Number(number)
		}
		return fmt.Sprint(v)
	case json.Number:
		if i, err := strconv.Atoi(v.String()); err == nil {
			return i
		}
	}
	return value
}

// Strings returns texts as a list that a Map can hold.
func Strings(texts []string) []any { return ListOf(texts, func(text string) any { return text }) }

// ReplaceScalars returns a copy of value in which each scalar is replaced by what
// f returns for it. Keys stay as they are.
func ReplaceScalars(value any, f func(scalar any) any) any {
	switch v := value.(type) {
	case *Map:
		m := &Map{}
		for key, item := range v.All {
			m.Set(key, ReplaceScalars(item, f))
		}
		return m
	case []any:
		return ListOf(v, func(item any) any { return ReplaceScalars(item, f) })
	}
	return f(value)
}

// ListOf returns a list of what f returns for each item.
func ListOf[T any](items []T, f func(T) any) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = f(item)
	}
	return list
}

// Additions returns what m adds to given, where m was made from given.Plain().
// Merged over given, it keeps the keys' types and the bytes that Plain loses.
func Additions(m, given *Map) *Map {
	added := &Map{}
	for key, value := range m.All {
		if !given.Has(key) && given.Has(tag+key) {
			key = tag + key
		}
		child, ok := value.(*Map)
		if ok && given.Child(key) != nil {
			added.Set(key, Additions(child, given.Child(key)))
		} else if !given.Has(key) || !samePlain(value, given.Get(key)) {
			added.Set(key, value)
		}
	}
	return added
}

// samePlain reports whether read, which came from JSON, is what JSON makes of
// the plain form of value.
func samePlain(read, value any) bool {
	data, _ := json.Marshal(Plain(value))
	again, err := ParseJSON(data)
	return err == nil && reflect.DeepEqual(Plain(read), Plain(again))
}

// EachText calls f with each scalar under value, as text, and the key that
// holds it or its list.
func EachText(key string, value any, f func(key, text string)) {
	switch v := value.(type) {
	case *Map:
		for key, item := range v.All {
			EachText(key, item, f)
		}
	case []any:
		for _, item := range v {
			EachText(key, item, f)
		}
	case string:
		f(key, v)
	case nil:
	default:
		f(key, fmt.Sprint(v))
	}
}

// Text returns a value as text. A list gives one line for each item, and nil gives "".
func Text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []any:
		lines := make([]string, len(v))
		for i, item := range v {
			lines[i] = Text(item)
		}
		return strings.Join(lines, "\n")
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
