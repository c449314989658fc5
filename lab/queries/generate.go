package queries

import (
	"slices"
	"strings"
)

type list = []any

var (
	entities = []string{"nodes", "inventory", "inventory", "resources", "resources", "facts", "fact_contents"}
	fields   = map[string][]string{
		"nodes":         {"certname", "certname", "catalog_environment", "facts_environment", "deactivated", "expired", "facts_timestamp", "catalog_timestamp"},
		"inventory":     {"certname", "environment", "timestamp", "facts", "facts", "facts", "facts", "trusted"},
		"resources":     {"certname", "environment", "type", "title", "tags", "exported", "file", "line", "parameters", "parameters", "parameters"},
		"facts":         {"certname", "environment", "name", "value", "value"},
		"fact_contents": {"certname", "environment", "name", "value", "path", "path"},
	}
	// identities tell the rows of an entity apart.
	identities = map[string]list{
		"nodes": {"certname"}, "inventory": {"certname"}, "resources": {"certname", "type", "title"},
		"facts": {"certname", "name"}, "fact_contents": {"certname", "path"},
	}
	times   = list{"2026-01-01T12:00:00Z", "2026-01-03T12:00:00.200Z", "2026-01-04T13:00:00+02:00"}
	samples = map[string]list{
		"certname": certnames, "environment": environments, "catalog_environment": environments, "facts_environment": environments,
		"type": types, "title": titles, "tag": append(list{"WEB"}, tags...), "tags": append(list{"WEB"}, tags...), "file": files, "name": keys,
		"exported": {true, false}, "line": {1, 9, 80, 9.5},
		"timestamp": times, "facts_timestamp": times, "catalog_timestamp": times, "expired": times, "deactivated": times,
	}
	patterns = []string{
		"web", "^W", "a", ".", ".*", `\d+`, `\w`, `^\w+$`, `\W`, `\s`, `\S`, `\D`, `\.`, "[a-z]", "[^a-z]", `[\w-]`, "[[:upper:]]", "[[:alpha:]]{3}",
		"(a|b)", "(?:80)?", "o.l", "$", "^", "0$", "::", "e{1,2}", "b+?", ", ", `": `, "[]a]", "|", `\Z`, "{", `\\`, "1",
	}
	oddPatterns = []string{`\b`, `\y`, "(?=a)", "*", "(", "[", "a{300}", "a{1", `(a)\1`, "[a-c-e]", `\pL`, "(?i)", "[z-a]", ")", "a{,2}"}
)

// Query returns a query, of which a few are not valid.
func (g *Generator) Query() Case {
	e := pick(g, entities...)
	ast := g.from(e, g.columns(e), 2)
	c := Case{Query: string(mustJSON(ast))}
	c.Ordered = slices.ContainsFunc(ast[2:], func(clause any) bool { return clause.(list)[0] == "order_by" })
	if text, ok := g.pql(ast); ok && !g.oneIn(4) {
		c.Query = text
	}
	return c
}

func (g *Generator) field(e string, indexes bool) string {
	name := pick(g, fields[e]...)
	if name != "facts" && name != "parameters" && name != "trusted" || g.oneIn(12) {
		return name
	}
	if name == "trusted" {
		if name += pick(g, ".hostname", ".extensions"); name == "trusted.hostname" {
			return name
		}
	}
	for range pick(g, 1, 1, 1, 2) {
		key := pick(g, keys...).(string)
		if strings.Contains(key, ".") || g.oneIn(20) {
			key = `"` + key + `"`
		} else if indexes && g.oneIn(6) {
			key += pick(g, "[0]", "[1]")
		}
		name += "." + key
	}
	return name
}

func (g *Generator) columns(e string) (columns list) {
	for range pick(g, 0, 1, 1, 2, 2, 2, 3, 3, 3, 20) {
		if name := g.field(e, g.oneIn(20)); !slices.Contains(columns, any(name)) {
			columns = append(columns, name)
		}
	}
	return columns
}

func (g *Generator) from(e string, columns list, depth int) list {
	var filters list
	if !g.oneIn(8) {
		filters = list{g.condition(e, depth)}
	}
	top, sortable := depth == 2, list{pick(g, fields[e]...)}
	identity := identities[e]
	if !top && !g.oneIn(10) {
		sortable, identity = columns, columns
	}
	if top && g.oneIn(5) {
		if sortable, identity = columns, columns; columns != nil {
			filters = append(filters, append(list{"group_by"}, columns...))
		}
		if columns == nil || !g.oneIn(4) {
			columns = append(slices.Clone(columns), pick(g, list{"function", "count"}, list{"function", "count"}, list{"function", "count", pick(g, fields[e]...)}))
		}
		if identity == nil || !g.oneIn(6) {
			return list{"from", e, append(list{"extract", columns}, filters...)}
		}
	}
	if columns != nil {
		filters = list{append(list{"extract", columns}, filters...)}
	}
	return append(append(list{"from", e}, filters...), g.paging(append(list{pick(g, sortable...)}, identity...))...)
}

func (g *Generator) paging(by list) (clauses list) {
	if !g.oneIn(3) {
		return nil
	}
	for i, name := range by {
		by[i] = pick[any](g, name, list{name, "asc"}, list{name, "desc"})
	}
	clauses = list{list{"order_by", by}}
	for _, op := range []string{"limit", "offset"} {
		if g.oneIn(2) {
			clauses = append(clauses, list{op, pick(g, 1, 2, 3, g.random.IntN(10))})
		}
	}
	return clauses
}

func (g *Generator) condition(e string, depth int) list {
	switch n := g.random.IntN(20); {
	case n < 3:
		return list{"not", g.condition(e, depth)}
	case n < 7 && depth > 0:
		return list{pick(g, "and", "or", "or"), g.condition(e, depth-1), g.condition(e, depth-1)}
	case n < 10 && depth > 0:
		return g.subquery(e, depth-1)
	case n == 10:
		return g.special(e)
	}
	return g.comparison(e)
}

func (g *Generator) special(e string) list {
	if e == "resources" && g.oneIn(2) {
		return list{"=", list{"parameter", pick(g, keys...)}, g.operand("")}
	}
	return pick(g,
		list{"=", list{"node", "active"}, !g.oneIn(4)},
		list{"=", "node_state", pick(g, "active", "any", "inactive")},
		list{pick(g, "=", "=", "~"), list{"fact", pick(g, keys...)}, pick(g, texts...)},
		list{pick(g, "=", ">", "<="), list{"fact", pick(g, keys...)}, pick(g, numbers...)},
		list{"in", list{"fact", pick(g, keys...)}, list{"array", list{pick(g, texts...), pick(g, texts...)}}})
}

func (g *Generator) subquery(e string, depth int) list {
	other := pick(g, entities...)
	if g.oneIn(3) {
		if e == "resources" && !g.oneIn(10) {
			other = "nodes"
		}
		return list{"subquery", other, g.condition(other, depth)}
	}
	outer := list{"certname"}
	inner := outer
	switch g.random.IntN(6) {
	case 0, 1:
		other, outer = e, list{pick(g, fields[e]...), pick(g, fields[e]...)}
		if outer[0] == outer[1] || g.oneIn(2) {
			outer = outer[:1]
		}
		inner = outer
	case 2:
		other = pick(g, "facts", "fact_contents", "resources")
		inner = list{pick(g, "value", "name")}
		if other == "resources" {
			inner = list{pick(g, "title", "file")}
		}
	}
	if !g.oneIn(3) {
		return list{"in", outer, g.from(other, inner, depth)}
	}
	if len(outer) == 1 {
		return list{"in", outer[0], list{"extract", inner[0], list{"select_" + other, g.condition(other, depth)}}}
	}
	return list{"in", outer, list{"extract", inner, list{"select_" + other, g.condition(other, depth)}}}
}

func (g *Generator) pattern() string {
	if g.oneIn(15) {
		return pick(g, oddPatterns...) + pick(g, patterns...)
	}
	return pick(g, "", "", "", "(?i)") + pick(g, patterns...) + pick(g, "", pick(g, patterns...))
}

func (g *Generator) operand(name string) any {
	switch {
	case g.oneIn(25):
		return g.scalar()
	case name == "path":
		return list{pick(g, keys...), pick[any](g, 0, 1, "0", pick(g, keys...))}[:pick(g, 1, 2)]
	case samples[name] != nil:
		return pick(g, samples[name]...)
	case g.oneIn(8):
		return list{pick(g, texts...), pick(g, 0, 1, 80)}[pick(g, 0, 1):]
	}
	return g.scalar()
}

func (g *Generator) comparison(e string) list {
	name := g.field(e, true)
	if name == "tags" && g.oneIn(2) {
		name = "tag"
	}
	ops := []string{"=", "=", "=", "~", "~", "in", "null?"}
	switch {
	case g.oneIn(20):
		ops = append(ops, "<", ">=", "~>")
	case name == "path":
		ops = []string{"=", "~>", "~>", "in"}
	case strings.Contains(name, "."):
		ops = []string{"=", "=", "=", "~", "~", "null?", "<", "<=", ">", ">="}
	case name == "value":
		if g.oneIn(3) {
			return list{pick(g, "<", "<=", ">", ">="), name, pick(g, numbers...)}
		}
	case name == "line" || strings.HasSuffix(name, "timestamp") || name == "expired":
		ops = []string{"=", "<", "<=", ">", ">=", "null?"}
	case name == "exported" || name == "deactivated":
		ops = []string{"=", "null?"}
	}
	switch op := pick(g, ops...); op {
	case "~":
		return list{op, name, g.pattern()}
	case "~>":
		return list{op, name, list{pick(g, ".*", "a|b", "[a-z]"), pick[any](g, ".*", ".", "0", 1, "^1$", "ort"), ".*"}[:pick(g, 1, 2, 2, 3)]}
	case "in":
		return list{op, name, list{"array", list{g.operand(name), g.operand(name), g.operand(name)}}}
	case "null?":
		return list{op, name, g.oneIn(2)}
	default:
		return list{op, name, g.operand(name)}
	}
}
