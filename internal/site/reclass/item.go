package reclass

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"bridge/internal/text/textfile"
)

type kind uint8

const (
	scalarKind kind = iota
	listKind
	mapKind
	templateKind // text with references or queries
	linkKind     // the value of another cell
)

// An item is an immutable value: as a file wrote it, or resolved.
type item struct {
	kind     kind
	final    bool // nothing in it is left to merge or resolve
	pos      textfile.Pos
	value    any            // a scalar: nil, bool, int, json.Number or string
	entries  []entry        // a list or a mapping, in order
	index    map[string]int // the position of each key in entries; nil if it is not known, or if a key comes twice
	template template
	link     *cell

	values, text, levels int // its size, for the limits
}

// An entry is an element of a list, or a key of a mapping with its value.
type entry struct {
	key  string
	mode mode
	*item
}

// A mode is what a key's prefix asks for.
type mode uint8

const (
	merge    mode = iota
	override      // ~key
	constant      // =key
)

func scalar(pos textfile.Pos, value any) *item {
	text, _ := value.(string)
	return &item{final: true, pos: pos, value: value, values: 1, text: len(text)}
}

func container(k kind, pos textfile.Pos, entries []entry) *item {
	it := &item{kind: k, final: true, pos: pos, entries: entries, values: 1}
	for _, e := range entries {
		it.final = it.final && e.final && e.mode == merge
		it.values += e.values
		it.text += len(e.key) + e.text
		it.levels = max(it.levels, e.levels+1)
	}
	return it
}

func (it *item) isNull() bool { return it.kind == scalarKind && it.value == nil }

// describe names the kind of a scalar, list or mapping.
func (it *item) describe() string {
	if it.isNull() {
		return "null"
	}
	return [...]string{"a single value", "a list", "a mapping"}[it.kind]
}

// data makes an item of anything that JSON can encode. It does not look for prefixes
// in keys, or for references in strings.
func data(pos textfile.Pos, value any) (*item, error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		value = nil
		err = decoder.Decode(&value)
	}
	if err != nil { // its text may quote a value
		return nil, pos.Errorf("a value has no JSON form, as .inf and .nan have none; quote it")
	}
	return decoded(pos, value), nil
}

// decoded is like data, for a value that holds only the types that JSON decodes to.
func decoded(pos textfile.Pos, value any) *item {
	var entries []entry
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			entries = append(entries, entry{item: decoded(pos, element)})
		}
		return container(listKind, pos, entries)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			entries = append(entries, entry{key: key, item: decoded(pos, v[key])})
		}
		return container(mapKind, pos, entries)
	case json.Number:
		if i, err := v.Int64(); err == nil {
			value = int(i)
		}
	}
	return scalar(pos, value)
}

// plain returns a final item as new maps and slices.
func (it *item) plain() any {
	switch it.kind {
	case listKind:
		list := make([]any, len(it.entries))
		for i, e := range it.entries {
			list[i] = e.plain()
		}
		return list
	case mapKind:
		mapping := make(map[string]any, len(it.entries))
		for _, e := range it.entries {
			mapping[e.key] = e.plain()
		}
		return mapping
	}
	return it.value
}

// appendJSON encodes a final item, keeping the order of its keys.
func (it *item) appendJSON(out []byte) []byte {
	if it.kind == scalarKind {
		return appendScalar(out, it.value)
	}
	brackets := it.brackets()
	out = append(out, brackets[0])
	for i, e := range it.entries {
		if i > 0 {
			out = append(out, ',')
		}
		if it.kind == mapKind {
			out = append(appendScalar(out, e.key), ':')
		}
		out = e.appendJSON(out)
	}
	return append(out, brackets[1])
}

func appendScalar(out []byte, value any) []byte {
	text, _ := json.Marshal(value) // every scalar can be encoded
	return append(out, text...)
}

func (it *item) brackets() string {
	if it.kind == mapKind {
		return "{}"
	}
	return "[]"
}
