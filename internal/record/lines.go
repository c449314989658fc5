package record

import (
	"bufio"
	"encoding/json"
	"io"

	"bridge/internal/system/store"
)

// appendLine adds a value to a file of JSON lines, in one write.
func appendLine(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) }

// readLines returns the values in a file of JSON lines. It passes over a line
// that a kill or a full disk cut short, and one that a later version wrote.
func readLines[T any, P interface {
	*T
	store.Document
}](r io.Reader) []T {
	var values []T
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return values
		}
		var value T
		if store.Decode("", line, P(&value)) == nil {
			values = append(values, value)
		}
	}
}
