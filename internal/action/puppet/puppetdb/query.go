// Package puppetdb answers queries as PuppetDB 7.12 does, from the catalogs that
// it has stored. It refuses a query that it cannot answer in the same way.
package puppetdb

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action/puppet/puppetdb/jsonb"
	"bridge/internal/action/puppet/puppetdb/pql"
)

const (
	maxQuerySize  = 1 << 20
	maxSubqueries = 100
	maxConditions = 2000
)

// A Query can be run many times, and by several goroutines at once.
type Query struct {
	text       string
	top        *selection
	subqueries []*selection // the innermost first
	conditions int
	anyState   bool // it has node_state = "any"
}

// Parse takes PQL, or an AST as JSON text.
func Parse(text string) (*Query, error) {
	if len(text) > maxQuerySize {
		return nil, fmt.Errorf("the query has %d bytes, and the limit is %d; use a subquery in place of a long list", len(text), maxQuerySize)
	}
	read := pql.Parse
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		read = parseAST
	}
	ast, err := read(text)
	if err != nil {
		return nil, err
	}
	if deeperThan(ast, pql.MaxDepth) {
		return nil, fmt.Errorf("the query is nested more than %d deep; give one and or one or all of its conditions", pql.MaxDepth)
	}
	canonical, err := jsonb.From(ast)
	if err != nil {
		return nil, err
	}
	q := &Query{text: string(canonical)}
	if q.top, err = q.from(ast); err != nil {
		return nil, err
	}
	if err := q.checkTop(); err != nil {
		return nil, err
	}
	return q, nil
}

func parseAST(text string) (ast []any, err error) {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("the query starts as an AST does, but is not valid JSON: %w", err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&ast)
	return ast, err
}

func deeperThan(node any, limit int) bool {
	list, ok := node.([]any)
	return ok && (limit == 0 || slices.ContainsFunc(list, func(item any) bool { return deeperThan(item, limit-1) }))
}

// show spells a part of a query for an error.
func show(node any) string {
	text, _ := jsonb.From(node)
	if len(text) > 100 {
		return strings.ToValidUTF8(string(text[:100]), "") + "…"
	}
	return string(text)
}

// String returns the query as an AST, which is the same however the query was spaced and quoted.
func (q *Query) String() string { return q.text }

// ReadsResources reports whether the query, or a subquery, needs catalogs.
func (q *Query) ReadsResources() bool {
	reads := func(s *selection) bool { return s.entity.name == "resources" }
	return reads(q.top) || slices.ContainsFunc(q.subqueries, reads)
}
