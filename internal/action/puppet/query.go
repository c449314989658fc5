package puppet

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"bridge/internal/record/facts"
)

// An export is an exported resource, as compiler/exports.rb writes it.
type export struct {
	Type       string         `json:"type"`
	Title      string         `json:"title"`
	Tags       []string       `json:"tags"`
	Parameters map[string]any `json:"parameters"`
}

// A query is what a compile asks for. Unless it has a Type, it comes from puppetdb_query.
type query struct {
	Type   string `json:"type"`
	Filter []any  `json:"filter"` // empty, or [LEFT, OPERATOR, RIGHT]

	Text  string      `json:"query,omitempty"` // PQL, or an AST
	Facts *earlyFacts `json:"facts,omitempty"`
}

var errQuery = errors.New("a collector's query is not one that PuppetDB takes; compare attributes with single values, joined by and or or")

func parseQuery(text string) (q query, _ error) {
	if json.Unmarshal([]byte(text), &q) != nil {
		return q, errQuery
	}
	q.Type = strings.ToLower(q.Type)
	return q, nil
}

// kind returns what a host's report notes that it has asked for.
func (q query) kind() string { return cmp.Or(q.Type, facts.CatalogData) }

// matches applies a filter by PuppetDB's rules. Values must have the same type and
// letter case, tags ignore letter case, and != holds for an attribute that is not set.
func (e *export) matches(filter []any) (bool, error) {
	if len(filter) == 0 {
		return true, nil
	}
	if len(filter) != 3 {
		return false, errQuery
	}
	field, isField := filter[0].(string)
	operator, _ := filter[1].(string)
	left, hasLeft := filter[0].([]any)
	right, hasRight := filter[2].([]any)
	switch {
	case isField && (operator == "==" || operator == "!="):
		equal, err := e.has(field, filter[2])
		return equal == (operator == "=="), err
	case hasLeft && hasRight && (operator == "and" || operator == "or"):
		holds, err := e.matches(left)
		if err != nil || holds == (operator == "or") {
			return holds, err
		}
		return e.matches(right)
	}
	return false, errQuery
}

// has reports whether the export has a tag, a title or a parameter with some value.
func (e *export) has(field string, value any) (bool, error) {
	text, isText := value.(string)
	switch {
	case field == "tag" && !isText:
		return false, errQuery
	case field == "tag":
		return slices.Contains(e.Tags, strings.ToLower(text)), nil
	case field == "title":
		return isText && e.Title == text, nil
	}
	return value != nil && reflect.DeepEqual(e.Parameters[field], value), nil
}
