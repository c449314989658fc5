package reclass

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"bridge/internal/text/textfile"
)

// An asker is the node on whose behalf queries run.
type asker struct {
	name, environment string
	self              func() (*peer, error) // unlike other peers, it has the node's propagated pillar
}

// A peer is a node as queries see it. Only the exports that are asked for are
// resolved. A peer runs no queries itself, so no peer waits for another.
type peer struct {
	mu      sync.Mutex
	scope   *scope
	answers map[string]*item
}

func (inv *Inventory) newPeer(name string, propagated map[string]any) (*peer, error) {
	l, err := inv.lineage(name, propagated)
	if err != nil {
		return nil, err
	}
	return &peer{scope: inv.newScope(l.files), answers: map[string]*item{}}, nil
}

// export returns the export at path, or nil if there is none.
func (p *peer) export(path string) (*item, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if answer, ok := p.answers[path]; ok {
		return answer, nil
	}
	c, _, err := p.scope.find(p.scope.exports, p.scope.opts.Syntax.splitPath(path))
	var answer *item
	if c != nil {
		answer, err = p.scope.render(c)
	}
	if err == nil {
		p.answers[path] = answer
	}
	return answer, err
}

// ask answers the query that c holds at pos.
func (s *scope) ask(c *cell, pos textfile.Pos, q *query) (*item, error) {
	if s.asker == nil {
		return nil, s.errorf(c, pos, "an export or a class name depends on this query; make it depend on plain parameters")
	}
	wanted := make([]any, len(q.tests))
	for i, t := range q.tests {
		wanted[i] = t.literal
		if t.parameter == "" {
			continue
		}
		target, err := s.follow(c, pos, part{text: "self" + s.opts.Syntax.Delimiter + t.parameter, keys: s.opts.Syntax.splitPath(t.parameter)})
		if err != nil {
			return nil, err
		}
		value, err := s.render(target)
		if err != nil {
			return nil, err
		}
		wanted[i] = value.plain()
	}
	var entries []entry
	for _, name := range s.names {
		answer, err := s.askNode(name, q, wanted)
		switch {
		case err != nil:
			return nil, s.errorf(c, pos, "the query needs node %s: %v", name, err)
		case answer == nil:
		case q.export == "":
			entries = append(entries, entry{item: answer})
		default:
			entries = append(entries, entry{key: name, item: answer})
		}
	}
	if q.export == "" {
		return container(listKind, pos, entries), nil
	}
	return container(mapKind, pos, entries), nil
}

// askNode returns one node's part in the answer, or nil if it has none. The
// tests apply from left to right, and one on an absent export is false.
func (s *scope) askNode(name string, q *query, wanted []any) (*item, error) {
	p, err := s.peer(name, q)
	if p == nil {
		return nil, err
	}
	export := func(path string) (*item, error) {
		answer, err := p.export(path)
		_, missing := errors.AsType[*missingError](err)
		if missing && (q.ignoreErrors || s.opts.SkipBadExports) {
			return nil, nil
		}
		return answer, err
	}
	matches := true
	for i, t := range q.tests {
		value, err := export(t.export)
		if err != nil {
			return nil, err
		}
		holds := value != nil && pythonEqual(value.plain(), wanted[i]) != t.negated
		matches = matches && holds || t.or && (matches || holds)
	}
	switch {
	case !matches:
		return nil, nil
	case q.export == "":
		return scalar(textfile.Pos{File: s.nodes[name].path}, name), nil
	}
	return export(q.export)
}

// peer returns the node called name, or nil if q does not cover it.
func (s *scope) peer(name string, q *query) (*peer, error) {
	f, err := s.nodes[name].load()
	switch {
	case err != nil && s.opts.SkipBadNodes:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%w, or set inventory_ignore_failed_node", err)
	case !q.allEnvironments && cmp.Or(f.environment, s.opts.Environment) != s.asker.environment:
		return nil, nil
	case name == s.asker.name:
		return s.asker.self()
	}
	return s.peers[name]()
}
