package expr

import (
	"errors"
	"fmt"
	"slices"
)

// A parser descends through Jinja's levels of precedence. After the first
// error it sees only the end of the text.
type parser struct {
	tokens  []token
	dialect dialect
	depth   int
	names   []string // of the variables so far
	err     error
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) at(texts ...string) bool {
	return p.peek().kind != valueToken && slices.Contains(texts, p.peek().text)
}

func (p *parser) accept(text string) bool { return p.at(text) && p.next().text == text }

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.fail(fmt.Errorf("found %s where %s belongs; correct the expression", p.peek().text, text))
	}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.tokens = err, p.tokens[len(p.tokens)-1:]
	}
}

func (p *parser) unexpected() {
	if p.peek().kind == endToken {
		p.fail(errors.New("the expression ends too early; complete it"))
	}
	p.fail(fmt.Errorf("unexpected %s; correct the expression", p.peek().text))
}

// nested parses one level deeper.
func (p *parser) nested(parse func() node) node {
	p.depth++
	if p.depth > MaxDepth {
		p.fail(fmt.Errorf("nested deeper than the limit of %d levels; flatten it", MaxDepth))
		return nil
	}
	defer func() { p.depth-- }()
	return parse()
}

// list parses items with commas between them, up to a closing symbol if any.
func (p *parser) list(closing string, item func()) (commas bool) {
	for !p.at(closing) && p.peek().kind != endToken {
		item()
		if !p.accept(",") {
			break
		}
		commas = true
	}
	if closing != "" {
		p.expect(closing)
	}
	return commas
}

// sequence parses a list, a tuple or a single expression.
func (p *parser) sequence(closing string) node {
	var items []node
	commas := p.list(closing, func() { items = append(items, p.expression()) })
	if len(items) == 0 && closing == "" {
		p.unexpected()
	}
	if len(items) == 1 && !commas && closing != "]" {
		return items[0]
	}
	return func(e *env) (any, error) { return e.values(items...) }
}

func (p *parser) expression() node {
	if p.dialect == python {
		return p.nested(p.signed)
	}
	return p.nested(p.conditional)
}

func (p *parser) conditional() node {
	then := p.disjunction()
	if !p.accept("if") {
		return then
	}
	test, otherwise := p.disjunction(), constant(&UndefinedError{"an if without else"})
	if p.accept("else") {
		otherwise = p.expression()
	}
	return func(e *env) (any, error) {
		v, err := e.value(test)
		if err != nil {
			return nil, err
		}
		if truthy(v) {
			return then(e)
		}
		return otherwise(e)
	}
}

func (p *parser) disjunction() node { return p.logical("or", true, p.conjunction) }

func (p *parser) conjunction() node { return p.logical("and", false, p.negation) }

// logical parses operands joined by a word, "and" or "or". Evaluation ends at the
// first operand whose truth equals stop.
func (p *parser) logical(word string, stop bool, operand func() node) node {
	n := operand()
	for p.accept(word) {
		left, right := n, operand()
		n = func(e *env) (any, error) {
			v, err := e.value(left)
			if err != nil || truthy(v) == stop {
				return v, err
			}
			return right(e)
		}
	}
	return n
}

func (p *parser) negation() node {
	if p.accept("not") {
		return negate(p.nested(p.negation))
	}
	return p.comparison()
}

func (p *parser) comparison() node {
	first := p.arithmetic(0)
	var ops []string
	var operands []node
	for p.at("==", "!=", "<", "<=", ">", ">=", "in", "not") {
		op := p.next().text
		if op == "not" {
			p.expect("in")
		}
		ops = append(ops, op)
		operands = append(operands, p.arithmetic(0))
	}
	if ops == nil {
		return first
	}
	return func(e *env) (any, error) {
		left, err := e.value(first)
		holds := true
		for i := 0; i < len(ops) && holds && err == nil; i++ {
			var right any
			right, err = e.value(operands[i])
			if err == nil {
				holds, err = e.compare(ops[i], left, right)
			}
			left = right
		}
		return holds, err
	}
}

// operators are listed from the lowest precedence to the highest.
var operators = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}}

func (p *parser) arithmetic(level int) node {
	if level == len(operators) {
		return p.filtered()
	}
	n := p.arithmetic(level + 1)
	for p.at(operators[level]...) {
		op := p.next().text
		n = strict(func(v []any) (any, error) { return calculate(op, v[0], v[1]) }, n, p.arithmetic(level+1))
	}
	return n
}

func (p *parser) filtered() node {
	n := p.signed()
	for {
		switch {
		case p.accept("|"):
			n = p.call("filter", filters, n)
		case !p.accept("is"):
			return n
		case p.accept("not"):
			n = negate(p.call("test", tests, n))
		default:
			n = p.call("test", tests, n)
		}
	}
}

func (p *parser) signed() node {
	if p.at("-", "+") {
		op := p.next().text
		return strict(func(v []any) (any, error) { return calculate(op, 0, v[0]) }, p.nested(p.signed))
	}
	if p.dialect == python {
		return p.primary()
	}
	return p.postfix()
}

func (p *parser) postfix() node {
	n := p.primary()
	for {
		switch {
		case p.accept("["):
			n = p.subscript(n)
		case p.at("("):
			p.fail(errors.New("functions are not supported; use filters, tests and methods of text"))
		case !p.accept("."):
			return n
		case p.peek().kind == nameToken && p.tokens[1].text == "(":
			n = p.call("method", methods, n)
		case p.peek().kind == nameToken:
			n = lookup(n, constant(p.next().text))
		case p.peek().kind == valueToken:
			n = lookup(n, constant(p.next().value))
		default:
			p.unexpected()
		}
	}
}

func (p *parser) subscript(of node) node {
	defer p.expect("]")
	from, to := constant(nil), constant(nil)
	if !p.at(":") {
		from = p.expression()
	}
	if !p.accept(":") {
		return lookup(of, from)
	}
	if !p.at("]") {
		to = p.expression()
	}
	return strict(func(v []any) (any, error) { return slice(v[0], v[1], v[2]) }, of, from, to)
}

var (
	pythonConstants = map[string]any{"True": true, "False": false, "None": nil}
	jinjaConstants  = map[string]any{"True": true, "False": false, "None": nil, "true": true, "false": false, "none": nil}
)

func (p *parser) primary() node {
	switch t := p.peek(); {
	case t.kind == valueToken:
		return constant(p.next().value)
	case t.kind == nameToken && !p.at("and", "or", "not", "in", "is", "if", "else"):
		_, ok := pythonConstants[t.text]
		if !ok && p.dialect == python {
			break
		}
		if v, ok := jinjaConstants[p.next().text]; ok {
			return constant(v)
		}
		p.names = append(p.names, t.text)
		return func(e *env) (any, error) { return index(e.vars, t.text), nil }
	case p.accept("("):
		return p.sequence(")")
	case p.accept("["):
		return p.sequence("]")
	case p.accept("{"):
		var parts []node
		p.list("}", func() {
			parts = append(parts, p.expression())
			p.expect(":")
			parts = append(parts, p.expression())
		})
		return strict(func(v []any) (any, error) {
			mapping := map[string]any{}
			for pair := range slices.Chunk(v, 2) {
				mapping[Text(pair[0])] = pair[1]
			}
			return mapping, nil
		}, parts...)
	}
	p.unexpected()
	return nil
}

func constant(v any) node { return func(*env) (any, error) { return v, nil } }

// strict applies f to operands that must all be defined.
func strict(f func([]any) (any, error), operands ...node) node {
	return func(e *env) (any, error) {
		values, err := e.values(operands...)
		if err != nil {
			return nil, err
		}
		return f(values)
	}
}

func negate(n node) node { return strict(func(v []any) (any, error) { return !truthy(v[0]), nil }, n) }

// lookup indexes a value. An undefined value stays undefined, so that a.b.c | default(1)
// works even if a is not set.
func lookup(of, key node) node {
	return func(e *env) (any, error) {
		v, err := of(e)
		_, missing := v.(*UndefinedError)
		if missing || err != nil {
			return v, err
		}
		k, err := e.value(key)
		return index(v, k), err
	}
}
