// Package vars reads Ansible's variables, from YAML, from JSON and from group_vars
// and host_vars, and merges them in Ansible's order.
//
// A value that is tagged !unsafe, or that ansible-vault or sops had encrypted, is
// wrapped in a mark, which only this package understands. Plain takes the marks
// off, and ForAnsible writes them as Ansible's JSON does.
package vars

import (
	"fmt"
	"maps"
	"math"

	"bridge/internal/ansible/template"
	"bridge/internal/text/textfile"
)

// A mark wraps a text or a number that is unsafe or secret.
type mark struct {
	value     any
	encrypted func() string // nil unless it is a secret
	locked    error         // why the secret cannot be decrypted
	pos       textfile.Pos  // of a locked one
	literal   bool          // {{ }} in it must not be evaluated
}

func unsafe(text string) *mark { return &mark{value: text, literal: true} }

// transform returns a copy of a value in which leaf has replaced everything but the lists and mappings.
func transform(value any, leaf func(any) any) any {
	switch v := value.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = transform(item, leaf)
		}
		return list
	case map[string]any:
		mapping := make(map[string]any, len(v))
		for key, item := range v {
			mapping[key] = transform(item, leaf)
		}
		return mapping
	}
	return leaf(value)
}

// findMark returns a mark within a value that passes a test, or nil.
func findMark(value any, test func(*mark) bool) *mark {
	switch v := value.(type) {
	case *mark:
		if test(v) {
			return v
		}
	case []any:
		for _, item := range v {
			if m := findMark(item, test); m != nil {
				return m
			}
		}
	case map[string]any:
		for _, item := range v {
			if m := findMark(item, test); m != nil {
				return m
			}
		}
	}
	return nil
}

func anyMark(*mark) bool     { return true }
func isSecret(m *mark) bool  { return m.encrypted != nil }
func isLocked(m *mark) bool  { return m.locked != nil }
func isLiteral(m *mark) bool { return m.literal }

// HasMarks reports whether anything in a value is marked.
func HasMarks(value any) bool { return findMark(value, anyMark) != nil }

// HasSecret reports whether anything in a value had been encrypted.
func HasSecret(value any) bool { return findMark(value, isSecret) != nil }

// HasUnsafe reports whether a value holds text in which {{ }} must not be evaluated.
func HasUnsafe(value any) bool { return findMark(value, isLiteral) != nil }

// Plain returns a copy of some variables without marks. It leaves out those that cannot be decrypted.
func Plain(vars map[string]any) map[string]any {
	plain := maps.Clone(vars)
	for name, value := range vars {
		switch {
		case findMark(value, isLocked) != nil:
			delete(plain, name)
		case findMark(value, anyMark) != nil:
			plain[name] = transform(value, func(leaf any) any {
				if m, ok := leaf.(*mark); ok {
					return m.value
				}
				return leaf
			})
		}
	}
	return plain
}

// MapTemplates returns a copy of a value without marks, in which fill has replaced
// each template that is not unsafe.
func MapTemplates(value any, fill func(string) any) any {
	return transform(value, func(leaf any) any {
		if m, ok := leaf.(*mark); ok {
			if m.literal {
				return m.value
			}
			leaf = m.value
		}
		if text, _ := leaf.(string); template.HasJinja(text) {
			return fill(text)
		}
		return leaf
	})
}

// Locked returns why one of the named variables cannot be decrypted, or nil. As in
// Ansible, a !vault value has to decrypt only if something uses it.
func Locked(vars map[string]any, names ...string) error {
	for _, name := range names {
		if m := findMark(vars[name], isLocked); m != nil {
			return m.pos.Errorf("%s is encrypted with ansible-vault, and is needed: %w", name, m.locked)
		}
	}
	return nil
}

// EachLocked calls visit for each !vault value within a value that cannot be decrypted.
func EachLocked(value any, visit func(pos textfile.Pos, cause error)) {
	findMark(value, func(m *mark) bool {
		if isLocked(m) {
			visit(m.pos, m.locked)
		}
		return false
	})
}

// ForAnsible returns a value as an inventory script prints it, for encoding/json.
// Secrets are encrypted, and unsafe text is tagged. With markUnsafe, every template is tagged too.
func ForAnsible(value any, markUnsafe bool) any {
	switch v := value.(type) {
	case *mark:
		if isSecret(v) {
			return map[string]any{"__ansible_vault": v.encrypted()}
		}
		return map[string]any{"__ansible_unsafe": v.value}
	case string:
		if markUnsafe && template.HasJinja(v) {
			return map[string]any{"__ansible_unsafe": v}
		}
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return fmt.Sprint(v)
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = ForAnsible(item, markUnsafe)
		}
		return list
	case map[string]any:
		mapping := make(map[string]any, len(v))
		for key, item := range v {
			// Ansible's JSON reader gives these two keys a special meaning.
			if key != "__ansible_vault" && key != "__ansible_unsafe" && (!markUnsafe || !template.HasJinja(key)) {
				mapping[key] = ForAnsible(item, markUnsafe)
			}
		}
		return mapping
	}
	return value
}
