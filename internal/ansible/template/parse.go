package template

import (
	"errors"
	"regexp"
	"strings"

	"bridge/internal/ansible/expr"
)

// A parsed text is a series of placeholders, and the plain text around them.
type parsed struct {
	around       []string // one before each placeholder, and one after the last
	placeholders []placeholder
}

// A placeholder is what stands between {{ and }}.
type placeholder struct {
	text      string
	isName    bool
	isLiteral bool
	parsed    *expr.Expr // nil for a literal, and for a name that is no expression
}

// A cutter parses the placeholder that a text starts with, and returns what follows it.
type cutter func(text string) (p placeholder, rest string, err error)

func parse(text string, cut cutter) (t parsed, _ error) {
	for {
		before, _, found := strings.Cut(text, "{{")
		t.around = append(t.around, before)
		if !found {
			return t, nil
		}
		p, rest, err := cut(text[len(before):])
		if err != nil {
			return t, err
		}
		t.placeholders, text = append(t.placeholders, p), rest
	}
}

func (t parsed) isOnePlaceholder() bool {
	return len(t.placeholders) == 1 && t.around[0] == "" && t.around[1] == ""
}

// fill replaces each placeholder with what write returns, given the result so far.
func (t parsed) fill(write func(before string, p placeholder) (string, error)) (string, error) {
	var out strings.Builder
	out.WriteString(t.around[0])
	for i, p := range t.placeholders {
		written, err := write(out.String(), p)
		if err != nil {
			return "", err
		}
		out.WriteString(written + t.around[i+1])
	}
	return out.String(), nil
}

// simple matches a placeholder that holds only a dotted name or a quoted text.
var simple = regexp.MustCompile(`^\{\{\s*(?:(\w+(?:\.\w+)*)|'([^']*)'|"([^"]*)")\s*\}\}`)

// cutInPlay is the cutter for a play, where a name need not be a valid expression.
func cutInPlay(text string) (p placeholder, rest string, err error) {
	m := simple.FindStringSubmatch(text)
	if m == nil {
		return cutExpression(text, expr.ParseValue)
	}
	p = placeholder{text: m[1] + m[2] + m[3], isName: m[1] != "", isLiteral: m[1] == ""}
	if p.isName {
		p.parsed, _ = expr.ParseValue(p.text)
	}
	return p, text[len(m[0]):], nil
}

// cutExpression tries each }} as the end of the placeholder, because an
// expression can hold }} itself, in a string or a mapping.
func cutExpression(text string, parse func(string) (*expr.Expr, error)) (p placeholder, rest string, err error) {
	cause, end := errors.New("it is not closed"), len("{{")
	for try := range expr.MaxDepth {
		offset := strings.Index(text[end:], "}}")
		if offset < 0 {
			break
		}
		end += offset
		p.text = strings.TrimSpace(text[len("{{"):end])
		p.parsed, err = parse(text[len("{{"):end])
		if err == nil {
			return p, text[end+len("}}"):], nil
		}
		if try == 0 {
			cause = err
		}
		end++
	}
	return p, "", cause
}
