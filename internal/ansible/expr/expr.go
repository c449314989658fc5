// Package expr evaluates the Jinja expressions that people write in plays and for
// Ansible's constructed plugin. It refuses, when parsing, any filter, test or method
// that it does not know, so a wrong answer is never silent.
//
// Values are nil, bool, int, float64, string, []any and map[string]any.
package expr

import (
	"errors"
	"fmt"
	"strings"
)

// Limits on one expression.
const (
	MaxLength = 64 << 10 // of its text, and of any text that it makes
	MaxDepth  = 100
)

// An UndefinedError reports the use of a variable, key or index that is not there.
type UndefinedError struct{ Name string }

func (e *UndefinedError) Error() string { return e.Name + " is undefined" }

// A dialect says how the text of an expression is read.
type dialect int

const (
	condition dialect = iota // backslashes in strings start escapes, as in Python
	composed                 // backslashes in strings are plain characters
	python                   // literals only
)

// An Expr is a parsed expression. It is safe for concurrent use.
type Expr struct {
	root  node
	names []string // of the variables that it mentions
	bare  bool     // it is one variable and nothing else
}

// A node computes a value. If the value is missing, the node returns an
// *UndefinedError as its value and not as its error, so that default and defined
// can accept it. For everything else, env.value turns it into an error.
type node func(*env) (any, error)

type env struct {
	vars map[string]any
	fold bool // compare text without regard to letter case or a trailing dot
}

// value evaluates a node whose value must be defined.
func (e *env) value(n node) (any, error) {
	v, err := n(e)
	missing, ok := v.(*UndefinedError)
	if ok && err == nil {
		return nil, missing
	}
	return v, err
}

func (e *env) values(nodes ...node) ([]any, error) {
	list := make([]any, len(nodes))
	for i, n := range nodes {
		v, err := e.value(n)
		if err != nil {
			return nil, err
		}
		list[i] = v
	}
	return list, nil
}

// ParseCondition parses an expression as the groups of a constructed file do.
func ParseCondition(text string) (*Expr, error) { return parse(text, condition) }

// ParseValue parses an expression as compose and keyed_groups do, where a
// backslash in a string is a plain character.
func ParseValue(text string) (*Expr, error) { return parse(text, composed) }

// Literal returns the value of a Python literal, or text itself if it is none.
func Literal(text string) any {
	// Most values are words or addresses, and are not worth parsing.
	startsLikeLiteral := strings.IndexAny(text, `0123456789+-'"[({TFN`) == 0
	isAddress := strings.Count(text, ".") > 1 && !strings.ContainsAny(text, `,'"#`)
	if !startsLikeLiteral || isAddress {
		return text
	}
	if x, err := parse(text, python); err == nil {
		if v, err := x.Value(nil); err == nil {
			return v
		}
	}
	return text
}

func parse(text string, d dialect) (*Expr, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("the expression is longer than the limit of %d bytes; split it", MaxLength)
	}
	if strings.HasPrefix(strings.TrimSpace(text), "{{") {
		return nil, errors.New("this is already an expression; remove the {{ and }}")
	}
	tokens, err := lex(text, d)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens, dialect: d}
	root := p.sequence("")
	if p.peek().kind != endToken {
		p.unexpected()
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Expr{root: root, names: p.names, bare: len(tokens) == 2 && tokens[0].kind == nameToken}, nil
}

// Names returns the names of the variables that the expression mentions.
func (x *Expr) Names() []string { return x.names }

// Value returns the value of the expression. Callers can match *UndefinedError.
func (x *Expr) Value(vars map[string]any) (any, error) { return (&env{vars: vars}).value(x.root) }

// Composed is Value as compose stores it: a computed number becomes text.
func (x *Expr) Composed(vars map[string]any) (any, error) {
	v, err := x.Value(vars)
	switch v.(type) {
	case int, float64:
		if !x.bare {
			v = Text(v)
		}
	}
	return v, err
}

// True reports whether the value counts as true. With fold, comparisons of
// text ignore letter case and a trailing dot. Callers can match *UndefinedError.
func (x *Expr) True(vars map[string]any, fold bool) (bool, error) {
	v, err := (&env{vars, fold}).value(x.root)
	return err == nil && truthy(v), err
}
