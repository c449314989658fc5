package reclass

import (
	"fmt"
	"strings"
)

// A template is text with references or queries in it.
type template []part

// A part is literal text, a reference or a query.
type part struct {
	text      string   // the literal, or else the part as written
	reference template // its key path, which may hold references too
	keys      []string // that path, if it holds none
	query     *query
}

// parseTemplate returns nil for a text that has no opening mark. Such a text is used as
// it is, with its escapes. An error does not quote the text, which may be a password.
func (s Syntax) parseTemplate(text string) (template, error) {
	if !strings.Contains(text, s.Reference[0]) && !strings.Contains(text, s.Query[0]) {
		return nil, nil
	}
	p := templateParser{s, text}
	return p.parse(0)
}

type templateParser struct {
	Syntax
	rest string
}

// parse reads to the end of the text or, at a depth above zero, of the reference.
func (p *templateParser) parse(depth int) (template, error) {
	// other is the one mark that has a meaning here, besides the start of a reference.
	other := p.Query[0]
	if depth > 0 {
		other = p.Reference[1]
	}
	var t template
	for {
		if text := p.literal(p.Reference[0], other); text != "" {
			t = append(t, part{text: text})
		}
		var next part
		var err error
		switch start := p.rest; {
		case p.take(p.Reference[0]):
			if depth == maxNesting {
				return nil, fmt.Errorf("references nest deeper than the limit of %d levels; flatten them", maxNesting)
			}
			next.reference, err = p.parse(depth + 1)
			next.text = start[:len(start)-len(p.rest)]
			path := next.reference
			if len(path) == 1 && path[0].reference == nil {
				next.keys = p.splitPath(path[0].text)
			}
		case depth > 0:
			if !p.take(other) || t == nil {
				return nil, p.unclosed("reference", p.Reference)
			}
			return t, nil
		case p.take(other):
			body, rest, closed := strings.Cut(p.rest, p.Query[1])
			if !closed {
				return nil, p.unclosed("query", p.Query)
			}
			p.rest = rest
			next.text = start[:len(start)-len(rest)]
			next.query, err = p.parseQuery(body)
		default:
			return t, nil
		}
		if err != nil {
			return nil, err
		}
		t = append(t, next)
	}
}

// literal reads up to the first of the marks that is not escaped.
func (p *templateParser) literal(marks ...string) string {
	var text strings.Builder
scan:
	for p.rest != "" {
		once, escaped := strings.CutPrefix(p.rest, p.Escape)
		twice, doubled := strings.CutPrefix(once, p.Escape)
		for _, mark := range marks {
			switch {
			case strings.HasPrefix(p.rest, mark):
				break scan
			case doubled && strings.HasPrefix(twice, mark):
				text.WriteString(p.Escape)
				p.rest = twice
				break scan
			case escaped && strings.HasPrefix(once, mark):
				text.WriteString(mark)
				p.rest = once[len(mark):]
				continue scan
			}
		}
		text.WriteByte(p.rest[0])
		p.rest = p.rest[1:]
	}
	return text.String()
}

func (p *templateParser) take(mark string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, mark)
	return ok
}

func (p *templateParser) unclosed(what string, marks [2]string) error {
	return fmt.Errorf("a %s is empty or lacks its closing %s; complete it, or write %s%s for the text itself", what, marks[1], p.Escape, marks[0])
}

// splitPath returns the keys of a path. An escaped delimiter does not split,
// and as in reclass its backslash stays in the key.
func (s Syntax) splitPath(path string) []string {
	pieces := strings.Split(path, s.Delimiter)
	keys, start := pieces[:0], 0
	for i, piece := range pieces {
		if i == len(pieces)-1 || !strings.HasSuffix(piece, `\`) {
			keys, start = append(keys, strings.Join(pieces[start:i+1], s.Delimiter)), i+1
		}
	}
	return keys
}
