// Package reclass builds a node's pillar and applications from a reclass
// model, by the rules of reclass 1.7.0.
//
// A file is parsed once into immutable items (item.go, template.go, query.go).
// A node is the list of its files in merge order (classes.go). Each key of the
// node is a cell that holds what those files say about it, and is merged
// (merge.go) and resolved (resolve.go) when something first asks for it.
//
// An error names the node, the file and the key path, and never a value.
package reclass

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/dlclark/regexp2/v2"

	"bridge/internal/text/pyregex"
	"bridge/internal/text/suggest"
)

// Limits on one node.
const (
	maxValues  = 1_000_000 // values, with references expanded
	maxText    = 64 << 20  // bytes of text, with references expanded
	maxNesting = 100       // levels of values, of classes, and of references inside references
	maxChain   = 1000      // references that wait for one another
)

// Options describe a model. The zero value of each is reclass's default.
type Options struct {
	NodesDir, ClassesDir string
	ComposeNodeName      bool // a/b.yml is the node a.b, and not b
	Propagate            bool // Node merges the pillar that it is given

	ClassMappings   []string // each "GLOB CLASS..." or "/REGEX/ CLASS..."
	MapByPath       bool     // mappings match the node file's path, and not its name
	OptionalClasses []string // regexes for the start of the class names that may be missing
	QuietOptional   bool     // do not warn when one of those is missing

	Environment string // of a node that sets none
	NoAutomatic bool   // leave out _reclass_
	EarlyKey    string // a parameter of the node file that its class names can refer to

	ScalarOverDict, ScalarOverList, ListOverScalar, DictOverScalar, NullOverAny bool // kinds that may be mixed

	LenientConstants bool // a change to a constant is ignored
	StrictReferences bool // a missing reference fails even if it is overwritten
	SkipBadNodes     bool // queries pass over node files that do not parse
	SkipBadExports   bool // every query has +IgnoreErrors

	Syntax Syntax
}

// Syntax holds the marks that have a meaning in keys and values.
type Syntax struct {
	Reference, Query   [2]string // opening and closing: ${ } and $[ ]
	Delimiter, Escape  string    // : and \
	Override, Constant string    // ~ and =
}

func (s Syntax) withDefaults() Syntax {
	return Syntax{
		Reference: cmp.Or(s.Reference, [2]string{"${", "}"}), Query: cmp.Or(s.Query, [2]string{"$[", "]"}),
		Delimiter: cmp.Or(s.Delimiter, ":"), Escape: cmp.Or(s.Escape, `\`),
		Override: cmp.Or(s.Override, "~"), Constant: cmp.Or(s.Constant, "="),
	}
}

// An Inventory is a model's nodes and classes. It is safe for concurrent use,
// and parses each file once, when a node first needs it.
type Inventory struct {
	opts           Options
	nodes, classes map[string]*source
	names          []string // of the nodes, sorted
	mappings       []*mapping
	optional       []*regexp2.Regexp
	peers          map[string]func() (*peer, error)
}

// Open reads the files of a model. Later changes to them do not reach it.
func Open(opts Options) (*Inventory, error) {
	opts.Syntax, opts.Environment = opts.Syntax.withDefaults(), cmp.Or(opts.Environment, "base")
	inv := &Inventory{opts: opts, peers: map[string]func() (*peer, error){}}
	if err := inv.index(); err != nil {
		return nil, fmt.Errorf("reclass: %w", err)
	}
	for _, text := range opts.ClassMappings {
		m, err := parseMapping(text)
		if err != nil {
			return nil, fmt.Errorf("reclass: class_mappings: %w", err)
		}
		inv.mappings = append(inv.mappings, m)
	}
	for _, expr := range opts.OptionalClasses {
		regex, err := pyregex.Compile(expr, pyregex.Options{Anchored: true})
		if err != nil {
			return nil, fmt.Errorf("reclass: ignore_class_notfound_regexp or ignore_class_regexp: %w", err)
		}
		inv.optional = append(inv.optional, regex)
	}
	inv.names = slices.Sorted(maps.Keys(inv.nodes))
	for _, name := range inv.names {
		inv.peers[name] = sync.OnceValues(func() (*peer, error) { return inv.newPeer(name, nil) })
	}
	return inv, nil
}

// A Node is one host's part of the model, fully resolved.
type Node struct {
	Name         string
	Environment  string
	Classes      []string
	Applications []string
	Warnings     []string // misspelt keys, and missing classes that the options allow

	parameters *item
}

// Node builds a node. With Options.Propagate, propagated is merged after the
// mapped classes and before the listed ones, as data: nothing in it is read as
// a reference.
func (inv *Inventory) Node(name string, propagated map[string]any) (*Node, error) {
	if inv.nodes[name] == nil {
		return nil, fmt.Errorf("reclass node %s: no node file under %s; %s", name, inv.opts.NodesDir,
			suggest.Or(name, inv.names, "add "+name+".yml there"))
	}
	if !inv.opts.Propagate {
		propagated = nil
	}
	node, err := inv.build(name, propagated)
	if err != nil {
		return nil, fmt.Errorf("reclass node %s: %w", name, err)
	}
	return node, nil
}

func (inv *Inventory) build(name string, propagated map[string]any) (*Node, error) {
	l, err := inv.lineage(name, propagated)
	if err != nil {
		return nil, err
	}
	s := inv.newScope(l.files)
	s.asker = &asker{name: name, environment: l.node.Environment, self: inv.peers[name]}
	if len(propagated) > 0 {
		s.asker.self = sync.OnceValues(func() (*peer, error) { return inv.newPeer(name, propagated) })
	}
	if l.node.parameters, err = s.render(s.parameters); err != nil {
		return nil, err
	}
	if _, err := s.render(s.exports); err != nil {
		return nil, err
	}
	return l.node, nil
}

// PillarJSON returns what reclass's Salt adapter would: the parameters and
// __reclass__. Keys are in the order that the files first give them, which is
// the order in which a template's loop meets them under reclass.
func (n *Node) PillarJSON() []byte {
	const key = "__reclass__"
	pos := n.parameters.pos
	list := func(names []string) *item {
		entries := make([]entry, len(names))
		for i, name := range names {
			entries[i].item = scalar(pos, name)
		}
		return container(listKind, pos, entries)
	}
	entries := slices.DeleteFunc(slices.Clone(n.parameters.entries), func(e entry) bool { return e.key == key })
	return container(mapKind, pos, append(entries, entry{key: key, item: container(mapKind, pos, []entry{
		{key: "nodename", item: scalar(pos, n.Name)},
		{key: "applications", item: list(n.Applications)},
		{key: "classes", item: list(n.Classes)},
		{key: "environment", item: scalar(pos, n.Environment)},
	})})).appendJSON(nil)
}
