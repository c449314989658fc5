package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

var errTooLong = fmt.Errorf("the result is longer than the limit of %d bytes", MaxLength)

func checkSize(v any) error {
	s, ok := v.(string)
	if ok && len(s) > MaxLength {
		return errTooLong
	}
	return nil
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func anys(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

func kindOf(v any) string {
	switch v.(type) {
	case nil:
		return "none"
	case bool:
		return "a boolean"
	case int:
		return "a whole number"
	case string:
		return "text"
	case []any:
		return "a list"
	case map[string]any:
		return "a mapping"
	}
	return "a number"
}

func truthy(v any) bool {
	switch v := v.(type) {
	case string:
		return v != ""
	case []any:
		return len(v) > 0
	case map[string]any:
		return len(v) > 0
	}
	f, _ := number(v)
	return f != 0
}

func number(v any) (float64, bool) {
	switch v := v.(type) {
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case int:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

// toNumber is like number, and also accepts a text that holds a number.
func toNumber(v any) (float64, bool) {
	if s, ok := v.(string); ok {
		f, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
		return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	}
	return number(v)
}

// Text returns a value as Python prints it.
func Text(v any) string {
	quoted := func(v any) string {
		if s, ok := v.(string); ok {
			return "'" + s + "'"
		}
		return Text(v)
	}
	var parts []string
	switch v := v.(type) {
	case nil:
		return "None"
	case string:
		return v
	case bool:
		if v {
			return "True"
		}
		return "False"
	case float64:
		if v == math.Trunc(v) {
			return strconv.FormatFloat(v, 'f', 1, 64)
		}
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []any:
		for _, item := range v {
			parts = append(parts, quoted(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, quoted(key)+": "+quoted(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(v)
}

// index returns an element of v, or an *UndefinedError.
func index(v, key any) any {
	switch v := v.(type) {
	case map[string]any:
		if value, ok := v[Text(key)]; ok {
			return value
		}
	case string:
		return index(anys(strings.Split(v, "")), key)
	case []any:
		i, ok := key.(int)
		if ok && i >= -len(v) && i < len(v) {
			return v[(i+len(v))%len(v)]
		}
	}
	return &UndefinedError{Text(key)}
}

func slice(v, from, to any) (any, error) {
	list, ok := v.([]any)
	s, isText := v.(string)
	runes := []rune(s)
	n := len(list) + len(runes)
	ends := []int{0, n}
	for i, end := range []any{from, to} {
		at, whole := end.(int)
		switch {
		case !ok && !isText || !whole && end != nil:
			return nil, errors.New("a slice takes whole numbers, of text or a list")
		case at < 0:
			ends[i] = max(0, at+n)
		case whole:
			ends[i] = min(at, n)
		}
	}
	ends[1] = max(ends[0], ends[1])
	if isText {
		return string(runes[ends[0]:ends[1]]), nil
	}
	return list[ends[0]:ends[1]], nil
}

func fold(s string) string { return strings.ToLower(strings.TrimSuffix(s, ".")) }

// within applies a test such as strings.Contains, and folds the texts if e says so.
func (e *env) within(has func(s, part string) bool, s, part string) bool {
	return has(s, part) || e.fold && (has(fold(s), strings.ToLower(part)) || has(fold(s)+".", strings.ToLower(part)))
}

func (e *env) equal(a, b any) bool {
	switch a := a.(type) {
	case nil:
		return b == nil
	case string:
		b, ok := b.(string)
		return ok && (a == b || e.fold && fold(a) == fold(b))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, e.equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, e.equal)
	}
	x, okA := number(a)
	y, okB := number(b)
	return okA && okB && x == y
}

func (e *env) holds(list []any, v any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return e.equal(item, v) })
}

// compare applies a comparison; "not" stands for "not in".
func (e *env) compare(op string, a, b any) (bool, error) {
	switch op {
	case "==", "!=":
		return e.equal(a, b) == (op == "=="), nil
	case "in", "not":
		switch b := b.(type) {
		case []any:
			return e.holds(b, a) == (op == "in"), nil
		case map[string]any:
			return is[*UndefinedError](index(b, a)) != (op == "in"), nil
		case string:
			if a, ok := a.(string); ok {
				return e.within(strings.Contains, b, a) == (op == "in"), nil
			}
		}
		return false, fmt.Errorf("cannot look for %s in %s", kindOf(a), kindOf(b))
	}
	x, okA := number(a)
	y, okB := number(b)
	order := cmp.Compare(x, y)
	if is[string](a) && is[string](b) {
		order = cmp.Compare(Text(a), Text(b))
	} else if !okA || !okB {
		return false, fmt.Errorf("cannot compare %s with %s", kindOf(a), kindOf(b))
	}
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2, nil
}

func calculate(op string, a, b any) (any, error) {
	if op == "~" || op == "+" && is[string](a) && is[string](b) {
		joined := Text(a) + Text(b)
		return joined, checkSize(joined)
	}
	first, ok := a.([]any)
	if ok && op == "+" {
		if second, ok := b.([]any); ok {
			return slices.Concat(first, second), nil
		}
	}
	x, okA := number(a)
	y, okB := number(b)
	if !okA || !okB {
		return nil, fmt.Errorf("cannot apply %s to %s and %s", op, kindOf(a), kindOf(b))
	}
	var result float64
	switch op {
	case "+":
		result = x + y
	case "-":
		result = x - y
	case "*":
		result = x * y
	case "/":
		result = x / y
	case "//":
		result = math.Floor(x / y)
	default:
		result = x - y*math.Floor(x/y)
	}
	switch {
	case !(math.Abs(result) < 1<<53):
		return nil, errors.New("a division by zero, or a number that is too large")
	case op == "/" || is[float64](a) || is[float64](b):
		return result, nil
	}
	return int(result), nil
}
