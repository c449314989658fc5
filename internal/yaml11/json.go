package yaml11

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// jsonToken matches each string of a JSON text, and each number that has an exponent.
var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.]*[eE][-+]?\d+`)

// FromJSON returns YAML 1.1 that means what a JSON text does, line for line. YAML 1.1
// takes 1e5 for text, and has no surrogate pairs. Any other text is returned as it is.
func FromJSON(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return jsonToken.ReplaceAllFunc(text, func(token []byte) []byte {
		if token[0] != '"' {
			return []byte(Number(string(token)))
		}
		var value string
		if bytes.Contains(bytes.ToLower(token), []byte(`\ud`)) && json.Unmarshal(token, &value) == nil {
			return strconv.AppendQuoteToASCII(nil, value)
		}
		return token
	})
}

// Number spells a number of JSON as YAML 1.1 needs it.
func Number(text string) string {
	digits, exponent, found := strings.Cut(strings.ToLower(text), "e")
	if !found {
		return text
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if exponent[0] != '-' && exponent[0] != '+' {
		exponent = "+" + exponent
	}
	return digits + "e" + exponent
}
