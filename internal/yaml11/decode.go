package yaml11

import (
	"encoding"
	"reflect"
	"time"

	"bridge/internal/text/suggest"
)

// A Decoder fills itself from a Node.
type Decoder interface{ DecodeYAML(*Node) error }

// Decode fills the value that out points to, strictly: an unknown or repeated
// key and a value of the wrong type are errors. Struct fields are named by
// their yaml tags, and keep their value if the key is absent or empty. A
// single value serves for a list of one, and an empty key for an empty struct.
// A *Node field receives the node itself. A field with the tag ifempty must not be
// given an empty value, and the tag ends the error.
func (n *Node) Decode(out any) error {
	return n.decode("this", reflect.ValueOf(out).Elem())
}

func (n *Node) decode(name string, v reflect.Value) error {
	switch out := v.Addr().Interface().(type) {
	case **Node:
		*out = n
		return nil
	case *any:
		*out = n.Value()
		return nil
	}
	if n.Kind == Null && (v.Kind() != reflect.Pointer || v.Type().Elem().Kind() != reflect.Struct) {
		return nil
	}
	if out, ok := v.Addr().Interface().(Decoder); ok {
		return out.DecodeYAML(n)
	}
	kind := v.Kind()
	if _, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		kind = reflect.String
	}
	switch kind {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return n.decode(name, v.Elem())
	case reflect.Slice:
		return n.decodeList(name, v)
	case reflect.Map, reflect.Struct:
		if n.Kind != Map {
			return n.Errorf("%s is %s; write it as key: value lines", name, n.Kind)
		}
		return n.decodeMap(v)
	}
	if n.Kind != Scalar {
		return n.Errorf("%s is %s; give a single value, in quotes if it holds { [ or a colon", name, n.Kind)
	}
	return n.decodeScalar(name, v)
}

func (n *Node) decodeList(name string, v reflect.Value) error {
	items := n.Items
	element := v.Type().Elem().Kind()
	if n.Kind == Map && element == reflect.String {
		return n.Errorf("%s is a mapping; write a plain list, as in [a, b], in quotes if an entry holds { [ or a colon", name)
	}
	if n.Kind != List {
		items = []*Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.Kind == Null {
			return item.Errorf("an entry of %s is empty; fill it in or remove it", name)
		}
		if err := item.decode("an entry of "+name, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) decodeMap(v reflect.Value) error {
	if v.Kind() == reflect.Map && v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	seen := map[string]int{}
	for _, p := range n.Pairs {
		key := p.Key.Text
		if line, twice := seen[key]; twice {
			return p.Key.Errorf("%q is already set on line %d; keep one of the two", key, line)
		}
		seen[key] = p.Key.Line
		if err := p.decode(v); err != nil {
			return err
		}
	}
	return nil
}

func (p Pair) decode(into reflect.Value) error {
	key := p.Key.Text
	if into.Kind() == reflect.Map {
		value := reflect.New(into.Type().Elem()).Elem()
		err := p.Value.decode(key, value)
		into.SetMapIndex(reflect.ValueOf(key), value)
		return err
	}
	var known []string
	for _, field := range reflect.VisibleFields(into.Type()) {
		tag := field.Tag.Get("yaml")
		if tag == key && tag != "" {
			remedy := field.Tag.Get("ifempty")
			if remedy != "" && p.Value.IsEmpty() {
				return p.Key.Errorf("%s is empty; %s", key, remedy)
			}
			return p.Value.decode(key, into.FieldByIndex(field.Index))
		} else if tag != "" {
			known = append(known, tag)
		}
	}
	if section := sectionOf(key, into.Type()); section != "" {
		return p.Key.Errorf("unknown key %q; indent it under %s", key, section)
	}
	return p.Key.Errorf("unknown key %q; %s", key, suggest.OneOf(key, known))
}

// IsEmpty reports whether a node is null, or a text, list or mapping with nothing in it.
func (n *Node) IsEmpty() bool {
	return n.Kind == Null || n.Text == "" && len(n.Items)+len(n.Pairs) == 0
}

// sectionOf returns the field of a struct that has key among its own, or "".
func sectionOf(key string, outer reflect.Type) string {
	for section := range outer.Fields() {
		inner := section.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() != reflect.Struct {
			continue
		}
		for field := range inner.Fields() {
			if key != "" && field.Tag.Get("yaml") == key {
				return section.Tag.Get("yaml")
			}
		}
	}
	return ""
}

func (n *Node) decodeScalar(name string, v reflect.Value) error {
	switch out := v.Addr().Interface().(type) {
	case *time.Duration:
		d, err := time.ParseDuration(n.Text)
		if err != nil || d < 0 {
			return n.Errorf("%s is not a length of time; write it with a unit, such as 90s, 30m or 168h", name)
		}
		*out = d
		return nil
	case encoding.TextUnmarshaler:
		if err := out.UnmarshalText([]byte(n.Text)); err != nil {
			return n.Errorf("%s: %w", name, err)
		}
		return nil
	}
	value := reflect.ValueOf(resolve(n.Text))
	switch {
	case v.Kind() == reflect.String:
		v.SetString(n.Text)
	case v.Kind() == value.Kind(), v.CanFloat() && value.CanInt():
		v.Set(value.Convert(v.Type()))
	case v.Kind() == reflect.Bool:
		return n.Errorf("%s is neither true nor false; write one of those", name)
	case v.CanFloat():
		return n.Errorf("%s is not a number; write digits alone", name)
	default:
		return n.Errorf("%s is not a whole number; write digits alone", name)
	}
	return nil
}
