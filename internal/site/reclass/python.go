package reclass

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// pythonText returns a final item as Python's str would, which is how reclass
// puts a value into text.
func pythonText(it *item) string {
	if it.kind == scalarKind {
		return pythonScalar(it.value)
	}
	var b strings.Builder
	writeRepr(&b, it)
	return b.String()
}

func pythonScalar(value any) string {
	switch value {
	case nil:
		return "None"
	case true:
		return "True"
	case false:
		return "False"
	}
	if text, ok := value.(string); ok {
		return text
	}
	return fmt.Sprint(value)
}

func pythonFloat(f float64) json.Number {
	size := math.Abs(f)
	if size != 0 && (size < 1e-4 || size >= 1e16) {
		return json.Number(strconv.FormatFloat(f, 'e', -1, 64))
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return json.Number(text)
}

func writeRepr(b *strings.Builder, it *item) {
	if text, ok := it.value.(string); ok {
		writeQuoted(b, text)
		return
	} else if it.kind == scalarKind {
		b.WriteString(pythonScalar(it.value))
		return
	}
	brackets := it.brackets()
	b.WriteByte(brackets[0])
	for i, e := range it.entries {
		if i > 0 {
			b.WriteString(", ")
		}
		if it.kind == mapKind {
			writeQuoted(b, e.key)
			b.WriteString(": ")
		}
		writeRepr(b, e.item)
	}
	b.WriteByte(brackets[1])
}

func writeQuoted(b *strings.Builder, text string) {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	b.WriteRune(quote)
	for _, r := range text {
		switch {
		case r == quote, r == '\\':
			b.WriteString(`\` + string(r))
		case strconv.IsPrint(r):
			b.WriteRune(r)
		case r <= 0xff && r != '\n' && r != '\r' && r != '\t':
			fmt.Fprintf(b, `\x%02x`, r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	b.WriteRune(quote)
}

// pythonEqual compares plain values as Python's == does, where 1, 1.0 and true
// are all equal.
func pythonEqual(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, pythonEqual)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, pythonEqual)
	}
	return numeric(a) == numeric(b)
}

// numeric gives equal numbers one form, and returns anything else as it is.
func numeric(value any) any {
	switch v := value.(type) {
	case bool:
		if v {
			return 1
		}
		return 0
	case json.Number:
		f, _ := v.Float64() // one out of range is infinite
		if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
			return int(f)
		}
		return f
	}
	return value
}
