// Package puppetdb answers queries as PuppetDB 7.12 does, from the catalogs that
// it has stored. It refuses a query that it cannot answer in the same way.
package puppetdb

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/puppetdb/jsonb"
	"bridge/internal/puppetdb/pql"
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
	usesTime   bool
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

// UsesTime reports whether the query names a timestamp, so that any compile can change its answer.
func (q *Query) UsesTime() bool { return q.usesTime }

// Steady returns an answer of Run without the timestamps that the query did not ask for by name.
// Those of whole rows change with every compile, so answers are compared in this form.
func (q *Query) Steady(answer []byte) []byte {
	var times []jsonb.Value
	for _, f := range q.top.entity.fields {
		if f.kind == timeKind && q.top.whole {
			times = append(times, jsonb.Quote(f.name))
		}
	}
	if times == nil || !json.Valid(answer) {
		return answer
	}
	rows := jsonb.Value(answer).Members()
	for i, row := range rows {
		rows[i].Value = jsonb.Join(nil, jsonb.Object, slices.DeleteFunc(row.Value.Members(), func(m jsonb.Member) bool {
			return slices.ContainsFunc(times, func(key jsonb.Value) bool { return bytes.Equal(key, m.Key) })
		}))
	}
	return jsonb.Join(nil, jsonb.Array, rows)
}

// field is entity.field, and notes the use of a timestamp.
func (q *Query) field(e *entity, name any) (field, error) {
	f, err := e.field(name)
	q.usesTime = q.usesTime || strings.HasSuffix(f.name, "timestamp") && f.kind == timeKind
	return f, err
}
