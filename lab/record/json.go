package main

import (
	"encoding/json"
	"strings"
)

// A member is a key, and its value as JSON.
type member struct{ key, value string }

// object writes JSON as the cases have it: in order, and with a space after each separator.
func object(members []member) string {
	var parts []string
	for _, m := range members {
		parts = append(parts, quote(m.key)+": "+m.value)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string can be encoded
	return strings.TrimSuffix(quoted.String(), "\n")
}

// withKey sets a key of a valid JSON object that is not empty, and leaves every other byte as it is.
func withKey(text, key, value string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	_, _ = decoder.Token()
	for decoder.More() {
		var old json.RawMessage
		name, _ := decoder.Token()
		if _ = decoder.Decode(&old); name == key {
			end := int(decoder.InputOffset())
			return text[:end-len(old)] + value + text[end:]
		}
	}
	end := strings.LastIndex(text, "}")
	return text[:end] + ", " + quote(key) + ": " + value + text[end:]
}
