package salt

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"bridge/internal/yaml11"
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

func (m *Map) set(key string, value any) {
	if m.values == nil {
		m.values = map[string]any{}
	}
	if !m.has(key) {
		m.keys = append(m.keys, key)
	}
	m.values[key] = value
}

func (m *Map) has(key string) bool {
	if m == nil {
		return false
	}
	_, ok := m.values[key]
	return ok
}

func (m *Map) get(key string) any {
	if m == nil {
		return nil
	}
	return m.values[key]
}

// child returns the mapping under a key, or nil.
func (m *Map) child(key string) *Map {
	child, _ := m.get(key).(*Map)
	return child
}

// all yields the entries in order.
func (m *Map) all(yield func(string, any) bool) {
	if m == nil {
		return
	}
	for _, key := range m.keys {
		if !yield(key, m.values[key]) {
			return
		}
	}
}

// merge returns layers as one, the last winning. Mappings merge, and all else,
// lists included, is replaced. No layer is changed.
func merge(layers ...*Map) *Map { return mergeWith(false, layers...) }

// mergeWith is merge. With lists set, a list gains the later items that it
// lacks, as under Salt's pillar_merge_lists.
func mergeWith(lists bool, layers ...*Map) *Map {
	merged := &Map{}
	for _, layer := range layers {
		for key, value := range layer.all {
			switch over := value.(type) {
			case *Map:
				if merged.child(key) != nil {
					value = mergeWith(lists, merged.child(key), over)
				}
			case []any:
				if under, ok := merged.get(key).([]any); ok && lists {
					known := func(item any) bool {
						return slices.ContainsFunc(under, func(old any) bool { return reflect.DeepEqual(plainValue(old), plainValue(item)) })
					}
					value = append(slices.Clip(under), slices.DeleteFunc(slices.Clone(over), known)...)
				}
			}
			merged.set(key, value)
		}
	}
	return merged
}

// Plain returns m as Go's own maps, with every key as text. A number is an int,
// or else a json.Number; an infinity or NaN is text.
func (m *Map) Plain() map[string]any {
	result := map[string]any{}
	for key, value := range m.all {
		result[strings.TrimPrefix(key, tag)] = plainValue(value)
	}
	return result
}

func plainValue(value any) any {
	switch v := value.(type) {
	case *Map:
		return v.Plain()
	case []any:
		return mapList(v, plainValue)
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

func mapList[T any](items []T, f func(T) any) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = f(item)
	}
	return list
}

// additions returns what m adds to given, where m was made from given.Plain().
// Merged over given, it keeps the keys' types and the bytes that Plain loses.
func additions(m, given *Map) *Map {
	added := &Map{}
	for key, value := range m.all {
		if !given.has(key) && given.has(tag+key) {
			key = tag + key
		}
		if child, ok := value.(*Map); ok && given.child(key) != nil {
			added.set(key, additions(child, given.child(key)))
		} else if !given.has(key) || !samePlain(value, given.get(key)) {
			added.set(key, value)
		}
	}
	return added
}

// samePlain reports whether read, which came from JSON, is what JSON makes of
// the plain form of value.
func samePlain(read, value any) bool {
	data, _ := json.Marshal(plainValue(value))
	again, err := parseJSON(data)
	return err == nil && reflect.DeepEqual(plainValue(read), plainValue(again))
}

// integer matches a whole number in base 8 or 10, and captures it without leading zeros.
var integer = regexp.MustCompile(`^(?:0+([0-7]+)|(-?[1-9][0-9]*))$`)

// fromYAML returns a value as Salt reads it. Unlike Ansible, Salt drops leading
// zeros, so that 0640 is 640 and not 416.
func fromYAML(n *yaml11.Node) any {
	switch {
	case n.Kind == yaml11.List:
		return mapList(n.Items, fromYAML)
	case n.Kind == yaml11.Map:
		m := &Map{}
		for _, p := range n.Pairs {
			key := p.Key.Text
			if _, isText := fromYAML(p.Key).(string); !isText {
				typed, _ := appendJSON(nil, fromYAML(p.Key))
				key = tag + string(typed)
			}
			m.set(key, fromYAML(p.Value))
		}
		return m
	case strings.HasSuffix(n.Tag, "binary"):
		if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(n.Text), "")); err == nil {
			return string(data)
		}
	case n.Typed && integer.MatchString(n.Text):
		return plainValue(json.Number(integer.ReplaceAllString(n.Text, "$1$2")))
	}
	return n.Value()
}

// MarshalJSON writes the tagged form.
func (m *Map) MarshalJSON() ([]byte, error) { return appendJSON(nil, m) }

func appendJSON(out []byte, value any) (_ []byte, err error) {
	switch v := value.(type) {
	case *Map:
		out = append(out, '{')
		for key, item := range v.all {
			name, _ := json.Marshal(key)
			if out, err = appendJSON(append(append(out, name...), ':'), item); err != nil {
				return nil, err
			}
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}'), nil
	case []any:
		out = append(out, '[')
		for _, item := range v {
			if out, err = appendJSON(out, item); err != nil {
				return nil, err
			}
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
	case float64:
		if !math.IsInf(v, 0) && !math.IsNaN(v) {
			number, _ := json.Marshal(v)
			if !bytes.ContainsAny(number, ".e") {
				number = append(number, ".0"...) // or it would arrive as an integer
			}
			return append(out, number...), nil
		}
		value = map[string]string{tag + "float": fmt.Sprint(v)}
	case string:
		if !utf8.ValidString(v) {
			value = map[string][]byte{tag + "bytes": []byte(v)}
		}
	}
	data, err := json.Marshal(value)
	return append(out, data...), err
}

// UnmarshalJSON reads the tagged form.
func (m *Map) UnmarshalJSON(data []byte) error {
	value, err := parseJSON(data)
	if read, ok := value.(*Map); ok {
		*m = *read
	} else if err == nil && value != nil {
		return errors.New("it does not render to a mapping")
	}
	return err
}

func parseJSON(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return readJSON(decoder)
}

func readJSON(decoder *json.Decoder) (any, error) {
	token, err := decoder.Token()
	if _, nested := token.(json.Delim); !nested {
		return token, err
	}
	items := []any{}
	for decoder.More() {
		item, err := readJSON(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || token == json.Delim('[') {
		return items, err
	}
	m := &Map{}
	for pair := range slices.Chunk(items, 2) {
		m.set(pair[0].(string), pair[1])
	}
	if text, ok := m.get(tag + "bytes").(string); ok {
		data, err := base64.StdEncoding.DecodeString(text)
		return string(data), err
	} else if text, ok := m.get(tag + "float").(string); ok {
		return strconv.ParseFloat(text, 64)
	}
	return m, nil
}

// eachText calls f with each scalar under value, as text, and the key that
// holds it or its list.
func eachText(key string, value any, f func(key, text string)) {
	switch v := value.(type) {
	case *Map:
		for key, item := range v.all {
			eachText(key, item, f)
		}
	case []any:
		for _, item := range v {
			eachText(key, item, f)
		}
	case string:
		f(key, v)
	case nil:
	default:
		f(key, fmt.Sprint(v))
	}
}
