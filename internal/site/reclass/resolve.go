package reclass

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
)

// A scope is the merged files of one node, whose values are resolved on demand.
type scope struct {
	*Inventory
	parameters, exports *cell
	asker               *asker // nil where queries are not allowed

	waiting     []*cell // being opened or rendered, outermost first
	cells, text int     // made so far, for the limits
}

// A missingError is a reference, written in cell, to a key that does not exist.
type missingError struct {
	error
	cell *cell
}

func (inv *Inventory) newScope(files []*file) *scope {
	empty := entry{item: container(mapKind, textfile.Pos{}, nil)}
	s := &scope{Inventory: inv, parameters: &cell{layers: []entry{empty}}, exports: &cell{key: "exports", layers: []entry{empty}}}
	for _, f := range files {
		if f.parameters != nil {
			s.parameters.layers = append(s.parameters.layers, entry{item: f.parameters})
		}
		if f.exports != nil {
			s.exports.layers = append(s.exports.layers, entry{item: f.exports})
		}
	}
	return s
}

// render returns the final value of c.
func (s *scope) render(c *cell) (*item, error) {
	if c.result != nil {
		return c.result, nil
	}
	if len(c.layers) == 1 && c.layers[0].final {
		return c.layers[0].item, nil
	}
	if err := s.open(c); err != nil {
		return nil, err
	}
	if c.top.kind == scalarKind {
		return c.top, nil
	}
	if err := s.enter(c, &c.rendering); err != nil {
		return nil, err
	}
	defer s.leave(&c.rendering)
	entries := make([]entry, len(c.entries))
	for i, e := range c.entries {
		entries[i] = entry{key: e.key, item: e.item}
		if e.final && c.children[i] == nil {
			continue
		}
		child := c.child(i)
		if len(child.layers) == 1 && child.layers[0].kind == linkKind {
			child = child.layers[0].link // share its result
		}
		var err error
		if entries[i].item, err = s.render(child); err != nil {
			return nil, err
		}
	}
	result := container(c.top.kind, c.pos(), entries)
	if result.values > maxValues || result.text > maxText || result.levels > maxNesting {
		return nil, s.tooLarge(c)
	}
	c.result = result
	return result, nil
}

// evaluate returns a layer of c as a scalar, a list or a mapping.
func (s *scope) evaluate(c *cell, it *item) (*item, error) {
	target := it.link
	switch t := it.template; {
	case it.kind == linkKind:
	case it.kind != templateKind:
		return it, nil
	case len(t) == 1 && t[0].query != nil:
		return s.ask(c, it.pos, t[0].query)
	case len(t) == 1 && t[0].reference != nil:
		var err error
		if target, err = s.follow(c, it.pos, t[0]); err != nil {
			return nil, err
		}
	default:
		text, err := s.expand(c, it.pos, t)
		return scalar(it.pos, text), err
	}
	if err := s.open(target); err != nil {
		return nil, err
	}
	return target.view(), nil
}

// expand returns the text of a template that c holds at pos.
func (s *scope) expand(c *cell, pos textfile.Pos, t template) (string, error) {
	pieces := make([]string, len(t))
	for i, p := range t {
		var value *item
		var err error
		switch {
		case p.query != nil:
			value, err = s.ask(c, pos, p.query)
		case p.reference != nil:
			var target *cell
			target, err = s.follow(c, pos, p)
			if err == nil {
				value, err = s.render(target)
			}
		default:
			pieces[i] = p.text
			continue
		}
		if err != nil {
			return "", err
		}
		pieces[i] = pythonText(value)
		s.text += len(pieces[i])
		if s.text > maxText {
			return "", s.tooLarge(c)
		}
	}
	return strings.Join(pieces, ""), nil
}

// follow returns the parameter that a reference in c names.
func (s *scope) follow(c *cell, pos textfile.Pos, p part) (*cell, error) {
	keys := p.keys
	if keys == nil {
		path, err := s.expand(c, pos, p.reference)
		if err != nil {
			return nil, err
		}
		keys = s.opts.Syntax.splitPath(path)
	}
	target, miss, err := s.find(s.parameters, keys)
	if target != nil || err != nil {
		return target, err
	}
	remedy := "define it, or write " + s.opts.Syntax.Escape + s.opts.Syntax.Reference[0] + " for the text itself"
	if miss.in.top.kind == listKind {
		remedy = "a reference cannot end at an element of a list, or pass the list's end"
	} else if p.keys != nil { // otherwise the key came from a reference, and may be a secret
		remedy = suggest.Or(miss.key, slices.Sorted(maps.Keys(miss.in.index)), remedy)
	}
	return nil, &missingError{s.errorf(c, pos, "%s is not defined; %s", p.text, remedy), c}
}

// A missingKey is a key that a cell lacks.
type missingKey struct {
	in  *cell
	key string
}

// find returns the cell at a path below c, or else nil and where the path ended.
func (s *scope) find(c *cell, keys []string) (*cell, missingKey, error) {
	for i, key := range keys {
		if err := s.open(c); err != nil {
			return nil, missingKey{}, err
		}
		next, found := c.index[key]
		if c.top.kind == listKind && i < len(keys)-1 { // reclass indexes a list only on the way to a key
			n, err := strconv.Atoi(key)
			if err == nil && -len(c.entries) <= n && n < len(c.entries) {
				next, found = (n+len(c.entries))%len(c.entries), true
			}
		}
		if !found {
			return nil, missingKey{c, key}, nil
		}
		c = c.child(next)
	}
	return c, missingKey{}, nil
}

// enter marks c as busy. If it is busy already, it depends on itself, which is an error.
func (s *scope) enter(c *cell, busy *bool) error {
	if *busy {
		var loop []string
		for _, link := range s.waiting[slices.Index(s.waiting, c):] {
			loop = append(loop, s.name(link))
		}
		return s.errorf(c, c.pos(), "references form a loop, %s -> %s; give one of them a value", strings.Join(loop, " -> "), s.name(c))
	}
	if len(s.waiting) > maxChain {
		return s.errorf(c, c.pos(), "references chain past the limit of %d; shorten the chain", maxChain)
	}
	*busy, s.waiting = true, append(s.waiting, c)
	return nil
}

func (s *scope) leave(busy *bool) {
	*busy, s.waiting = false, s.waiting[:len(s.waiting)-1]
}

func (s *scope) tooLarge(c *cell) error {
	return s.errorf(c, c.pos(), "the node expands past the limit of %d values, %d MiB or %d levels; look for references that repeat or contain each other",
		maxValues, maxText>>20, maxNesting)
}

func (s *scope) name(c *cell) string {
	return cmp.Or(strings.Join(c.path(), s.opts.Syntax.Delimiter), "parameters")
}

func (s *scope) errorf(c *cell, pos textfile.Pos, format string, args ...any) error {
	return pos.Errorf("%s: "+format, append([]any{s.name(c)}, args...)...)
}
