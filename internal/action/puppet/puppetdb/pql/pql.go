// Package pql translates the Puppet Query Language to PuppetDB's AST. It follows
// the grammar of PuppetDB 7.12, and leaves the meaning of names to its caller.
package pql

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxDepth limits the nesting of a query.
const MaxDepth = 100

func token(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }

var (
	word         = token(`[a-zA-Z0-9_]+\??`)
	call         = token(`\w+\s*\(`)
	subquery     = token(`\w+\s*\{`)
	plainPart    = token(`match\(.*?\)|[^\s.",\[\]!<=>~]+(?:\[\d+\])?`)
	quotedPart   = token(`".*?"[.\s]`)
	operator     = token(`~>|>=|<=|!=|!~|[=<>~]|in|is null|is not null`)
	doubleQuoted = token(`"(?:[^"\\]|\\.)*"`)
	singleQuoted = token(`'(?:[^'\\]|\\.)*'`)
	decimal      = token(`-?\d+\.\d+(?:[eE][-+]?\d+)?`)
	integer      = token(`-?\d+`)
	direction    = token(`\s+(?:asc|desc)`)
	joiners      = map[string]*regexp.Regexp{"and": token(`\s+and\s+`), "or": token(`\s+or\s+`)}
	clause       = token(`(?:group by|order by|limit|offset)\s+`)
)

// spaces are allowed in a string, where JSON would have them escaped.
var spaces = strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`)

// A parser keeps its first error, and from then on sees the end of the text.
type parser struct {
	text, rest string
	depth      int
	err        error
}

// Parse returns a query as lists of strings, booleans and json.Numbers.
func Parse(text string) ([]any, error) {
	p := &parser{text: text, rest: text}
	query := p.from()
	if p.space(); p.rest != "" {
		p.fail("expected the end of the query")
	}
	return query, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err != nil {
		return
	}
	found := "at its end"
	if p.rest != "" {
		found = fmt.Sprintf("on line %d, at %.30q", 1+strings.Count(p.text[:len(p.text)-len(p.rest)], "\n"), p.rest)
	}
	p.err, p.rest = fmt.Errorf("the query is not valid PQL %s: %s", found, fmt.Sprintf(format, args...)), ""
}

func (p *parser) space() { p.rest = strings.TrimLeft(p.rest, " \t\n\f\r") }

// take consumes a text, and the space before it, if it comes next.
func (p *parser) take(text string) (found bool) {
	before := p.rest
	p.space()
	if p.rest, found = strings.CutPrefix(p.rest, text); !found {
		p.rest = before
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.take(text) {
		p.space()
		p.fail("expected %s", text)
	}
}

func (p *parser) match(pattern *regexp.Regexp) string {
	text := pattern.FindString(p.rest)
	p.rest = p.rest[len(text):]
	return text
}

func (p *parser) need(pattern *regexp.Regexp, what string) string {
	text := p.match(pattern)
	if text == "" {
		p.fail("expected %s", what)
	}
	return text
}

// nest counts a level, until the function that it returns is called.
func (p *parser) nest() func() {
	if p.depth++; p.depth > MaxDepth {
		p.fail("it is nested more than %d deep", MaxDepth)
	}
	return func() { p.depth-- }
}

func (p *parser) list(item func() any) []any {
	items := []any{item()}
	for p.take(",") {
		items = append(items, item())
	}
	return items
}

// listUntil reads the rest of a list whose opening bracket has been taken.
func (p *parser) listUntil(end string, item func() any) []any {
	defer p.expect(end)
	return p.list(item)
}

func (p *parser) from() []any {
	p.space()
	query := []any{"from", p.need(word, "an entity, such as nodes")}
	var extract []any
	if p.take("[") {
		if extract = []any{"extract", []any{}}; !p.take("]") {
			extract[1] = p.listUntil("]", p.column)
		}
	}
	filters, paging := p.body()
	if extract != nil {
		filters = []any{append(extract, filters...)}
	}
	return append(append(query, filters...), paging...)
}

// body reads what is between braces: a condition and a group by, and then the paging.
func (p *parser) body() (filters, paging []any) {
	p.expect("{")
	if p.space(); !strings.HasPrefix(p.rest, "}") && !clause.MatchString(p.rest) {
		filters = append(filters, p.expression())
	}
	grouped := false
	for p.space(); clause.MatchString(p.rest); p.space() {
		if grouped || paging != nil && strings.HasPrefix(p.rest, "group") {
			p.fail("PQL cannot combine group by with order by, limit or offset; sort the answer in Puppet, or write an AST")
		}
		switch name := strings.TrimSpace(p.match(clause)); name {
		case "group by":
			filters, grouped = append(filters, append([]any{"group_by"}, p.list(p.column)...)), true
		case "order by":
			paging = append(paging, []any{"order_by", p.list(p.order)})
		default:
			paging = append(paging, []any{name, p.integer()})
		}
	}
	if !p.take("}") {
		p.fail("expected and, or, group by, order by, limit, offset or }")
	}
	return filters, paging
}

func (p *parser) order() any {
	field := p.field()
	if way := strings.TrimSpace(p.match(direction)); way != "" {
		return []any{field, way}
	}
	return field
}

func (p *parser) column() any {
	if p.space(); !call.MatchString(p.rest) {
		return p.field()
	}
	function := []any{"function", p.match(word)}
	if p.expect("("); p.take(")") {
		return function
	}
	return append(function, p.listUntil(")", func() any {
		if p.space(); word.MatchString(p.rest) {
			return p.field()
		}
		return p.literal()
	})...)
}

func (p *parser) field() any {
	p.space()
	start := p.rest
	p.need(word, "a field")
	for strings.HasPrefix(p.rest, ".") {
		p.rest = p.rest[1:]
		if quoted := quotedPart.FindString(p.rest); quoted != "" {
			p.rest = p.rest[len(quoted)-1:]
		} else {
			p.need(plainPart, "a key, which must be followed by a dot or a space if it is in quotes")
		}
	}
	return start[:len(start)-len(p.rest)]
}

func (p *parser) expression() any {
	return p.joined("or", func() any { return p.joined("and", p.term) })
}

func (p *parser) joined(op string, operand func() any) any {
	all := []any{op, operand()}
	for p.match(joiners[op]) != "" {
		all = append(all, operand())
	}
	if len(all) == 2 {
		return all[1]
	}
	return all
}

func (p *parser) term() any {
	defer p.nest()()
	switch p.space(); {
	case p.take("!"):
		return []any{"not", p.term()}
	case p.take("("):
		defer p.expect(")")
		return p.expression()
	case p.take("["):
		fields := p.listUntil("]", p.field)
		p.expect("in")
		return p.in(fields)
	case subquery.MatchString(p.rest):
		entity := p.match(word)
		filters, paging := p.body()
		return append(append([]any{"subquery", entity}, filters...), paging...)
	}
	return p.comparison(p.field())
}

func (p *parser) comparison(field any) any {
	p.space()
	switch op := p.need(operator, "an operator: =, !=, <, <=, >, >=, ~, !~, ~>, in, is null or is not null"); op {
	case "in":
		return p.in(field)
	case "is null", "is not null":
		return []any{"null?", field, op == "is null"}
	case "!=", "!~":
		return []any{"not", []any{op[1:], field, p.literal()}}
	case "~>":
		p.expect("[")
		return []any{op, field, p.listUntil("]", p.quoted)}
	case "<", "<=", ">", ">=":
		if p.space(); strings.IndexAny(p.rest, "[tf") == 0 {
			p.fail("%s takes a number or a string", op)
		}
		fallthrough
	default:
		return []any{op, field, p.literal()}
	}
}

func (p *parser) in(fields any) any {
	if p.take("[") {
		return []any{"in", fields, []any{"array", p.listUntil("]", p.literal)}}
	}
	return []any{"in", fields, p.from()}
}

func (p *parser) literal() any {
	defer p.nest()()
	switch p.space(); {
	case p.take("true"):
		return true
	case p.take("false"):
		return false
	case p.take("["):
		return p.listUntil("]", p.literal)
	case decimal.MatchString(p.rest):
		f, err := strconv.ParseFloat(p.match(decimal), 64)
		if err != nil {
			p.fail("the number before this is too large")
		}
		return json.Number(strconv.FormatFloat(f, 'e', -1, 64))
	case integer.MatchString(p.rest):
		return p.integer()
	}
	return p.quoted()
}

func (p *parser) integer() any {
	n, err := strconv.ParseInt(p.need(integer, "an integer"), 10, 64)
	if err != nil {
		p.fail("the integer before this does not fit 64 bits")
	}
	return json.Number(strconv.FormatInt(n, 10))
}

func (p *parser) quoted() any {
	p.space()
	if quoted := p.match(singleQuoted); quoted != "" {
		return strings.ReplaceAll(quoted[1:len(quoted)-1], `\'`, `'`)
	}
	var text string
	if quoted := doubleQuoted.FindString(p.rest); quoted != "" && json.Unmarshal([]byte(spaces.Replace(quoted)), &text) != nil {
		p.fail("a string in double quotes has the escapes of JSON; double each backslash, or use single quotes")
	}
	p.need(doubleQuoted, "a value, such as a string in quotes")
	return text
}
