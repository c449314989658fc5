package reclass

import (
	"errors"
	"slices"
	"strconv"

	"bridge/internal/text/textfile"
)

// A cell is one key, or one element of a list, in one node.
type cell struct {
	parent *cell
	key    string
	level  int
	layers []entry // what each file says, weakest first

	// Set by open.
	top      *item   // the last effective layer; it gives the cell's kind, and its value if that is a scalar
	entries  []entry // the first layer of each child
	children []*cell // made on demand, since most entries are final
	index    map[string]int

	result             *item // set by render
	opening, rendering bool
}

// open merges the layers of c one level deep: it decides c's kind, and gives
// each child the layers' entries for its key.
func (s *scope) open(c *cell) error {
	if c.top != nil {
		return nil
	}
	if err := s.enter(c, &c.opening); err != nil {
		return err
	}
	defer s.leave(&c.opening)
	kept, err := s.effectiveLayers(c, make([]*item, 0, 4))
	if err != nil {
		return err
	}
	top, count := kept[len(kept)-1], 0
	for _, it := range kept {
		count += len(it.entries)
	}
	s.cells += count
	if s.cells > maxValues || c.level > maxNesting {
		return s.tooLarge(c)
	}
	c.top, c.children = top, make([]*cell, count)
	if len(kept) == 1 && (top.kind != mapKind || top.index != nil) {
		c.entries, c.index = top.entries, top.index
		return nil
	}
	c.entries = make([]entry, 0, count)
	if top.kind == mapKind {
		c.index = make(map[string]int, count)
	}
	for _, it := range kept {
		for _, e := range it.entries {
			if i, again := c.index[e.key]; again {
				child := c.child(i)
				child.layers = append(child.layers, e)
				continue
			} else if c.index != nil {
				c.index[e.key] = len(c.entries)
			}
			c.entries = append(c.entries, e)
		}
	}
	return nil
}

// child returns the cell for an entry of c, which is open.
func (c *cell) child(i int) *cell {
	if c.children[i] == nil {
		// The slice has no room to spare, so a second layer is never written over the next entry.
		c.children[i] = &cell{parent: c, key: c.entries[i].key, level: c.level + 1, layers: c.entries[i : i+1 : i+1]}
		if c.top.kind == listKind {
			c.children[i].key = strconv.Itoa(i)
		}
	}
	return c.children[i]
}

// effectiveLayers evaluates the layers of c, and returns those that make its value:
// one scalar, or lists to join, or mappings to merge. It builds the result in kept,
// which must be empty.
func (s *scope) effectiveLayers(c *cell, kept []*item) ([]*item, error) {
	var excused error // a missing reference, which is ignored if the final value is a scalar
	for i, layer := range c.layers {
		next, err := s.evaluate(c, layer.item)
		missing, ok := errors.AsType[*missingError](err)
		if ok && missing.cell == c &&
			!s.opts.StrictReferences && i < len(c.layers)-1 && (len(kept) == 0 || kept[0].kind == scalarKind) {
			next, excused = scalar(layer.pos, nil), err
		} else if err != nil {
			return nil, err
		}
		if len(kept) == 0 || kept[0].isNull() || layer.mode == override {
			kept = append(kept[:0], next)
		} else if kept, err = s.combine(c, kept, next, layer.pos, c.layers[i-1].pos); err != nil {
			return nil, err
		}
		if layer.mode == constant && i < len(c.layers)-1 {
			if s.opts.LenientConstants {
				break
			}
			return nil, s.errorf(c, c.layers[i+1].pos, "this changes the constant set at %s; remove one of the two", layer.pos)
		}
	}
	if excused != nil && kept[0].kind != scalarKind {
		return nil, excused
	}
	return kept, nil
}

// combine merges the layer next over the layers in kept. pos and previous say where
// next and the layer before it are written.
func (s *scope) combine(c *cell, kept []*item, next *item, pos, previous textfile.Pos) ([]*item, error) {
	o, under := &s.opts, kept[0]
	switch {
	case under.kind == next.kind && next.kind != scalarKind:
		return append(kept, next), nil
	case under.kind == scalarKind && next.kind == listKind && o.ListOverScalar:
		return []*item{container(listKind, previous, []entry{{item: under}}), next}, nil
	case under.kind == scalarKind && next.kind == mapKind && o.DictOverScalar,
		next.kind == scalarKind && under.kind == scalarKind,
		next.kind == scalarKind && under.kind == mapKind && o.ScalarOverDict,
		next.kind == scalarKind && under.kind == listKind && o.ScalarOverList,
		next.isNull() && o.NullOverAny:
		return append(kept[:0], next), nil
	}
	return nil, s.errorf(c, pos, "%s cannot be merged over %s from %s; make them the same kind, or write %s%s to replace it",
		next.describe(), under.describe(), previous, o.Syntax.Override, c.key)
}

// view returns an open cell as an item that another cell can use as a layer. Its entries
// are links, so that referring to a mapping does not resolve every value in it.
func (c *cell) view() *item {
	if c.top.kind == scalarKind {
		return c.top
	}
	entries := make([]entry, len(c.entries))
	for i, e := range c.entries {
		child := c.child(i)
		entries[i] = entry{key: e.key, item: &item{kind: linkKind, pos: child.pos(), link: child}}
	}
	return &item{kind: c.top.kind, pos: c.top.pos, entries: entries, index: c.index}
}

// pos returns where the last layer of c is written.
func (c *cell) pos() textfile.Pos { return c.layers[len(c.layers)-1].pos }

func (c *cell) path() []string {
	var keys []string
	for ; c != nil; c = c.parent {
		if c.parent != nil || c.key != "" {
			keys = append(keys, c.key)
		}
	}
	slices.Reverse(keys)
	return keys
}
