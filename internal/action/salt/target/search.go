package target

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dlclark/regexp2/v2"

	"bridge/internal/pyregex"
)

// maxParts bounds the keys in one term, since each way of cutting them is tried.
const maxParts = 16

// A search looks for KEY:VALUE in grains or pillar, by the rules of Salt's
// subdict_match. Keys on the way are exact, and the last part ignores case.
type search struct {
	regex, exact bool
	compiled     map[string]*regexp2.Regexp // nil for a pattern that does not compile
	err          error                      // a match that took too long
}

// find tries each way of cutting a text into a path and a pattern, since a value
// may hold the delimiter.
func (s *search) find(data map[string]any, text, delimiter string) bool {
	parts := strings.SplitN(text, delimiter, maxParts)
	for cut := len(parts) - 1; cut > 0; cut-- {
		value, found := descend(data, parts[:cut])
		pattern := strings.Join(parts[cut:], delimiter)
		if cut == 1 && parts[0] == "*" {
			value, found, pattern = data, true, text
		}
		if found && s.inValue(value, pattern) {
			return true
		}
	}
	return false
}

func (s *search) inValue(value any, pattern string) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) > 0 && s.inMapping(v, pattern)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool {
			mapping, ok := item.(map[string]any)
			return ok && s.inMapping(mapping, pattern) || s.equal(item, pattern)
		})
	}
	return s.equal(value, pattern)
}

// inMapping matches a mapping's keys, or with "*:" the values under any of them.
func (s *search) inMapping(mapping map[string]any, pattern string) bool {
	pattern, anyKey := strings.CutPrefix(pattern, "*:")
	_, has := mapping[pattern]
	if has || pattern == "*" || s.find(mapping, pattern, ":") {
		return true
	}
	for key, value := range mapping {
		if s.equal(key, pattern) || anyKey && s.underAnyKey(value, pattern) {
			return true
		}
	}
	return false
}

func (s *search) underAnyKey(value any, pattern string) bool {
	switch v := value.(type) {
	case map[string]any:
		return s.inMapping(v, pattern)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return s.equal(item, pattern) })
	}
	return s.equal(value, pattern)
}

func (s *search) equal(value any, pattern string) bool {
	text := strings.ToLower(pythonText(value))
	pattern = strings.ToLower(pattern)
	if s.exact || !s.regex && !strings.ContainsAny(pattern, "*?[") {
		return text == pattern
	}
	regex, seen := s.compiled[pattern]
	if !seen {
		expr := pattern
		if !s.regex {
			expr = pyregex.FromGlob(pattern)
		}
		regex, _ = pyregex.Compile(expr, pyregex.Options{Anchored: true})
		s.compiled[pattern] = regex
	}
	if regex == nil || s.err != nil {
		return false
	}
	matches, err := regex.MatchString(text)
	if err != nil { // its own words quote the value
		s.err = cmp.Or(s.err, fmt.Errorf("%q takes longer than %s to match; simplify it", pattern, pyregex.Timeout))
	}
	return matches
}

// pythonText is Python's str of a scalar, apart from its case.
func pythonText(value any) string {
	switch v := value.(type) {
	case nil:
		return "none"
	case float64:
		if v == math.Trunc(v) {
			return strconv.FormatFloat(v, 'f', 1, 64)
		}
	}
	return fmt.Sprint(value)
}

// descend follows a path. In a list, a key picks the first mapping that has it,
// and a number picks an entry.
func descend(value any, path []string) (any, bool) {
	for _, key := range path {
		found := false
		switch v := value.(type) {
		case map[string]any:
			value, found = v[key]
		case []any:
			value, found = entry(v, key)
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

func entry(list []any, key string) (any, bool) {
	for _, item := range list {
		mapping, _ := item.(map[string]any)
		if value, found := mapping[key]; found {
			return value, true
		}
	}
	index, err := strconv.Atoi(key)
	if index < 0 {
		index += len(list)
	}
	if err != nil || index < 0 || index >= len(list) {
		return nil, false
	}
	return list[index], true
}
