package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"

	"bridge/internal/text/pyregex"
	"bridge/internal/text/suggest"
)

// A function is a filter, a test or a method.
type function struct {
	params   []string // those that end in ? may be left out
	run      func(*call) any
	lenient  bool // its subject and arguments may be undefined
	anchored bool // its pattern matches only at the start
}

// A call is one use of a function. Its methods record the first error in err,
// so that a function need not check each of them.
type call struct {
	*env
	fn      function
	subject any
	args    map[string]any
	regexes map[pyregex.Options]*regexp2.Regexp // of a pattern that is a constant
	err     error
}

// call parses the name and arguments of a function of subject.
func (p *parser) call(kind string, known map[string]function, subject node) node {
	name := p.next().text
	if name == "ansible" && p.accept(".") && p.accept("builtin") && p.accept(".") {
		name = p.next().text
	}
	fn, ok := known[name]
	_, isTest := tests[name]
	if !ok && isTest && kind == "filter" {
		p.fail(fmt.Errorf("%s is a test and not a filter; write \"is %s\" in place of \"| %s\"", name, name, name))
	} else if !ok {
		p.fail(fmt.Errorf("unknown %s %s; %s", kind, name, suggest.OneOf(name, slices.Sorted(maps.Keys(known)))))
	}
	args := map[string]node{}
	var regexes map[pyregex.Options]*regexp2.Regexp
	argument := func(parse func() node) {
		param := ""
		if p.peek().kind == nameToken && p.tokens[1].text == "=" {
			param = p.next().text
			p.next()
		} else if len(args) < len(fn.params) {
			param = strings.TrimSuffix(fn.params[len(args)], "?")
		}
		if args[param] != nil || !slices.Contains(fn.params, param) && !slices.Contains(fn.params, param+"?") {
			p.fail(fmt.Errorf("%s does not take that argument; write %s(%s)", name, name, strings.Join(fn.params, ", ")))
		}
		first, before := p.peek(), len(p.tokens)
		args[param] = parse()
		pattern, ok := first.value.(string)
		if ok && param == "pattern" && len(p.tokens) == before-1 {
			regexes = p.compile(pattern, fn.anchored)
		}
	}
	if p.accept("(") {
		p.list(")", func() { argument(p.expression) })
	} else if kind == "test" && len(fn.params) > 0 {
		argument(func() node { return p.nested(p.postfix) })
	}
	for _, param := range fn.params {
		if args[param] == nil && !strings.HasSuffix(param, "?") {
			p.fail(fmt.Errorf("%s lacks an argument; write %s(%s)", name, name, strings.Join(fn.params, ", ")))
		}
	}
	return func(e *env) (any, error) {
		c := &call{env: e, fn: fn, args: make(map[string]any, len(args)), regexes: regexes}
		c.subject = c.evaluate(subject)
		for _, param := range fn.params {
			param = strings.TrimSuffix(param, "?")
			if args[param] != nil {
				c.args[param] = c.evaluate(args[param])
			}
		}
		if c.err != nil {
			return nil, c.err
		}
		result := fn.run(c)
		if c.err != nil {
			return nil, fmt.Errorf("%s: %w", name, c.err)
		}
		return result, checkSize(result)
	}
}

func (p *parser) compile(pattern string, anchored bool) map[pyregex.Options]*regexp2.Regexp {
	regexes := map[pyregex.Options]*regexp2.Regexp{}
	for _, opts := range []pyregex.Options{{Anchored: anchored}, {Anchored: anchored, IgnoreCase: true}} {
		re, err := pyregex.Compile(pattern, opts)
		if err != nil {
			p.fail(err)
		}
		regexes[opts] = re
	}
	return regexes
}

func (c *call) check(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *call) evaluate(n node) any {
	v, err := n(c.env)
	c.check(err)
	missing, ok := v.(*UndefinedError)
	if ok && !c.fn.lenient {
		c.check(missing)
	}
	return v
}

// arg returns an argument, or fallback if it was left out.
func (c *call) arg(name string, fallback any) any {
	if v, ok := c.args[name]; ok {
		return v
	}
	return fallback
}

// as returns v as a T. If it is not one, the call fails.
func as[T any](c *call, v any) T {
	t, ok := v.(T)
	if !ok {
		c.check(fmt.Errorf("it needs %s and was given %s", kindOf(t), kindOf(v)))
	}
	return t
}

func (c *call) text() string { return as[string](c, c.subject) }

// items returns what a loop over the subject would see.
func (c *call) items() []any {
	switch v := c.subject.(type) {
	case string:
		return anys(strings.Split(v, ""))
	case map[string]any:
		return anys(slices.Sorted(maps.Keys(v)))
	}
	return as[[]any](c, c.subject)
}

// regex returns the pattern argument, or nil if it is not valid.
func (c *call) regex() *regexp2.Regexp {
	opts := pyregex.Options{Anchored: c.fn.anchored, IgnoreCase: c.fold || truthy(c.args["ignorecase"])}
	if re := c.regexes[opts]; re != nil {
		return re
	}
	re, err := pyregex.Compile(as[string](c, c.args["pattern"]), opts)
	c.check(err)
	return re
}
