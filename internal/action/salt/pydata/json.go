package pydata

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// MarshalJSON writes the tagged form.
func (m *Map) MarshalJSON() ([]byte, error) { return appendJSON(nil, m) }

func appendJSON(out []byte, value any) (_ []byte, err error) {
	switch v := value.(type) {
	case *Map:
		out = append(out, '{')
		for key, item := range v.All {
			name, _ := json.Marshal(key)
			out = append(append(out, name...), ':')
			if out, err = appendJSON(out, item); err != nil {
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
	value, err := ParseJSON(data)
	if read, ok := value.(*Map); ok {
		*m = *read
	} else if err == nil && value != nil {
		return errors.New("it does not render to a mapping")
	}
	return err
}

// ParseJSON reads any value in the tagged form.
func ParseJSON(data []byte) (any, error) {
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
	_, err = decoder.Token()
	if err != nil || token == json.Delim('[') {
		return items, err
	}
	m := &Map{}
	for pair := range slices.Chunk(items, 2) {
		m.Set(pair[0].(string), pair[1])
	}
	if text, ok := m.Get(tag + "bytes").(string); ok {
		data, err := base64.StdEncoding.DecodeString(text)
		return string(data), err
	} else if text, ok := m.Get(tag + "float").(string); ok {
		return strconv.ParseFloat(text, 64)
	}
	return m, nil
}

// An orderedMap encodes a Map for InOrder.
type orderedMap struct{ *Map }

// MarshalJSON implements json.Marshaler.
func (m orderedMap) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	var err error
	out.WriteByte('{')
	for key, value := range m.All {
		if out.Len() > 1 {
			out.WriteByte(',')
		}
		err = errors.Join(err, encoder.Encode(KeyText(key)), out.WriteByte(':'), encoder.Encode(InOrder(value)))
	}
	return append(out.Bytes(), '}'), err
}

// InOrder returns a value that encodes as ordinary JSON, without tags. Its keys
// keep their order, and are all text.
func InOrder(value any) any {
	switch v := value.(type) {
	case *Map:
		return orderedMap{v}
	case []any:
		return ListOf(v, InOrder)
	}
	return Plain(value)
}
