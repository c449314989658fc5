package facts

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// Value parses a fact. A whole number is an int, as expressions expect.
func Value(data json.RawMessage) any {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value) // it was valid when it was stored
	return withNumbers(value)
}

func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := strconv.Atoi(v.String()); err == nil {
			return whole
		}
		fraction, _ := v.Float64()
		return fraction
	case []any:
		for i, item := range v {
			v[i] = withNumbers(item)
		}
	case map[string]any:
		for key, item := range v {
			v[key] = withNumbers(item)
		}
	}
	return value
}

// Values parses all of a host's facts.
func Values(facts map[string]json.RawMessage) map[string]any {
	values := make(map[string]any, len(facts))
	for name, data := range facts {
		values[name] = Value(data)
	}
	return values
}

// Lookup returns one fact. A nested key is written a.b as in Puppet or a:b as
// in Salt, and a number picks from a list.
func Lookup(facts map[string]json.RawMessage, key string) (any, bool) {
	return descend(key, func(name string) (any, bool) {
		data, ok := facts[name]
		if !ok {
			return nil, false
		}
		return Value(data), true
	})
}

// descend looks up a nested key. It tries each way of splitting it, since names
// such as eth0.100 hold dots themselves.
func descend(key string, child func(name string) (any, bool)) (any, bool) {
	for end := len(key); end > 0; end = strings.LastIndexAny(key[:end], ".:") {
		value, ok := child(key[:end])
		if ok && end < len(key) {
			value, ok = descend(key[end+1:], childOf(value))
		}
		if ok {
			return value, true
		}
	}
	return nil, false
}

func childOf(value any) func(string) (any, bool) {
	return func(name string) (any, bool) {
		if list, ok := value.([]any); ok {
			i, err := strconv.Atoi(name)
			if err != nil || i < 0 || i >= len(list) {
				return nil, false
			}
			return list[i], true
		}
		mapping, _ := value.(map[string]any)
		child, ok := mapping[name]
		return child, ok
	}
}
