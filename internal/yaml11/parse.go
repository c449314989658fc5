// Package yaml11 reads YAML as Ansible, Hiera and reclass do: version 1.1,
// where yes is true, 0644 is octal and the last duplicate key wins. Every
// value knows its line, and a syntax error never quotes the file, which may
// hold secrets.
package yaml11

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"bridge/internal/text/textfile"
)

// Limits on one document.
const (
	MaxDepth        = 100
	MaxAliased      = 1_000_000 // values that aliases may add
	MaxAliasedBytes = 64 << 20  // text that they may add
)

// A Kind is the shape of a Node.
type Kind int

// The kinds of Node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// A Node is a value, with aliases and merge keys resolved.
type Node struct {
	textfile.Pos
	Kind  Kind
	Text  string  // a Scalar, as written
	Tag   string  // an explicit tag, such as !vault
	Items []*Node // a List
	Pairs []Pair  // a Map, in order, duplicates included
	Typed bool    // a Scalar that is not quoted, so its type follows from Text

	// These are small, and next to Typed, so that a Node takes 128 bytes.
	idleAnchor  bool // it has an anchor that no alias uses
	depth       int16
	size, bytes int32
}

// A Pair is one entry of a mapping.
type Pair struct{ Key, Value *Node }

// Get returns the value under a path of keys. A missing one is a Null node.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		next := &Node{Pos: n.Pos}
		for _, p := range n.Pairs {
			if p.Key.Text == key {
				next = p.Value
			}
		}
		n = next
	}
	return n
}

// UniquePairs returns the entries of a mapping, which may be null. It refuses a
// repeated key if YAML would silently drop what is under the first. For any other
// kind of node, the error says what the node is for and ends with the remedy.
func (n *Node) UniquePairs(what, remedy string) ([]Pair, error) {
	if n.Kind != Map && n.Kind != Null {
		return nil, n.Errorf("%s is %s; %s", what, n.Kind, remedy)
	}
	seen := make(map[string]Pair, len(n.Pairs))
	for _, p := range n.Pairs {
		first, again := seen[p.Key.Text]
		if again && first.Value.Kind != Null {
			return nil, p.Key.Errorf("%q is already on line %d, and YAML would drop that one; merge the two", p.Key.Text, first.Key.Line)
		}
		seen[p.Key.Text] = p
	}
	return n.Pairs, nil
}

// Walk visits n and then each value under it, until an error. An alias leads to the same node again.
func (n *Node) Walk(visit func(*Node) error) error {
	if err := visit(n); err != nil {
		return err
	}
	for _, item := range n.Items {
		if err := item.Walk(visit); err != nil {
			return err
		}
	}
	for _, p := range n.Pairs {
		if err := p.Value.Walk(visit); err != nil {
			return err
		}
	}
	return nil
}

// Read parses a file. An empty one gives a Null node.
func Read(path string) (*Node, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is Read for the text of a file.
func Parse(file string, text []byte) (*Node, error) {
	root := &Node{Pos: textfile.Pos{File: file}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(file, text, err)
		}
		n, err := Convert(file, doc.Content[0])
		switch {
		case err != nil:
			return nil, err
		case root.Kind == Null:
			root = n
		case n.Kind != Null:
			return nil, n.Errorf("a second YAML document starts here; remove the --- line above it")
		}
	}
}

// Convert is Parse for a value that the YAML library has already parsed.
func Convert(file string, y *yaml.Node) (*Node, error) {
	c := converter{file: file, anchors: map[*yaml.Node]*Node{}}
	return c.convert(y, 0)
}

func syntaxError(file string, text []byte, err error) error {
	pos := textfile.Pos{File: file}
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return pos.Errorf("not valid YAML")
	}
	pos.Line = e.Mark.Line
	cause, remedy := e.Message, "check the indentation, and quote any value that holds : # { [ or starts with a symbol"
	rows := strings.Split(string(text), "\n")
	switch {
	case e.Stage == yaml.ReaderStage:
		pos.Line = 1 + bytes.Count(text[:min(e.Mark.Index, len(text))], []byte("\n"))
		cause, remedy = "a byte that is not UTF-8 text", "save the file as UTF-8"
	case strings.Contains(cause, "anchor"):
		cause, remedy = "an alias without an anchor", "quote a value that starts with * or &"
	case strings.Contains(cause, "depth"):
		return tooDeep(pos)
	case pos.Line > 0 && pos.Line <= len(rows) && strings.HasPrefix(strings.TrimLeft(rows[pos.Line-1], " "), "\t"):
		cause, remedy = "a tab in the indentation", "indent with spaces"
	case noBreakLine(rows[:min(pos.Line, len(rows))]) > 0:
		pos.Line, cause, remedy = noBreakLine(rows), noBreakCause, noBreakRemedy
	case e.ContextMark.Line > 0 && e.ContextMark.Line != pos.Line && !strings.Contains(e.ContextMsg, "block"):
		pos.Line = e.ContextMark.Line // where the unclosed quote, bracket or key began
		cause = e.ContextMsg + ", " + cause
	}
	return pos.Errorf("not valid YAML: %s; %s", cause, remedy)
}

// Text pasted from a web page is often indented with no-break spaces.
const (
	noBreakSpace  = "\u00a0"
	noBreakCause  = "a no-break space in the indentation"
	noBreakRemedy = "type it again with plain spaces"
)

// noBreakLine returns the number of the first row so indented, or 0.
func noBreakLine(rows []string) int {
	return 1 + slices.IndexFunc(rows, func(row string) bool { return strings.HasPrefix(strings.TrimLeft(row, " -"), noBreakSpace) })
}

func tooDeep(pos textfile.Pos) error {
	return pos.Errorf("nested deeper than the limit of %d levels; flatten it", MaxDepth)
}

type converter struct {
	file                  string
	anchors               map[*yaml.Node]*Node
	aliased, aliasedBytes int
}

func (c *converter) convert(y *yaml.Node, depth int) (*Node, error) {
	n := &Node{Pos: textfile.Pos{File: c.file, Line: y.Line}, size: 1, bytes: int32(len(y.Value)), idleAnchor: y.Anchor != ""}
	if y.Kind == yaml.AliasNode {
		return c.alias(n.Pos, y, depth)
	}
	if depth > MaxDepth {
		return nil, tooDeep(n.Pos)
	}
	if y.Style&yaml.TaggedStyle != 0 {
		n.Tag = y.Tag
	}
	children := make([]*Node, len(y.Content))
	for i, content := range y.Content {
		child, err := c.convert(content, depth+1)
		if err != nil {
			return nil, err
		}
		children[i] = child
		n.size += child.size
		n.bytes += child.bytes
		n.depth = max(n.depth, child.depth+1)
	}
	switch y.Kind {
	case yaml.SequenceNode:
		n.Kind, n.Items = List, children
	case yaml.MappingNode:
		if err := n.pair(children); err != nil {
			return nil, err
		}
	default:
		n.Text = y.Value
		n.Typed = y.Style == 0 || n.Tag == "!!int" || n.Tag == "!!float" || n.Tag == "!!bool" || n.Tag == "!!null"
		if !n.Typed || !isNull(n.Text) {
			n.Kind = Scalar
		}
	}
	if y.Anchor != "" {
		c.anchors[y] = n
	}
	return n, nil
}

func (c *converter) alias(pos textfile.Pos, y *yaml.Node, depth int) (*Node, error) {
	target := c.anchors[y.Alias]
	if target == nil {
		return nil, pos.Errorf("an alias refers to the value that holds it; break the loop")
	}
	target.idleAnchor = false
	c.aliased += int(target.size)
	c.aliasedBytes += int(target.bytes)
	if c.aliased > MaxAliased {
		return nil, pos.Errorf("aliases expand past the limit of %d values; use fewer", MaxAliased)
	}
	if c.aliasedBytes > MaxAliasedBytes {
		return nil, pos.Errorf("aliases expand past the limit of %d MiB; use fewer", MaxAliasedBytes>>20)
	}
	if depth+int(target.depth) > MaxDepth {
		return nil, tooDeep(pos)
	}
	return target, nil
}

// pair makes n a mapping of alternating keys and values. Pairs that << merges in
// come first, unless the mapping has their key itself.
func (n *Node) pair(children []*Node) error {
	n.Kind, n.Pairs = Map, slices.Grow(n.Pairs, len(children)/2)
	var sources []*Node
	for i := 0; i < len(children); i += 2 {
		key, value := children[i], children[i+1]
		switch {
		case key.Kind == List || key.Kind == Map:
			return key.Errorf("a key cannot be %s; quote a value that starts with {{ or [", key.Kind)
		case key.Typed && strings.HasPrefix(strings.TrimPrefix(key.Text, "-"), noBreakSpace):
			return key.Errorf("%s; %s", noBreakCause, noBreakRemedy)
		case key.Text != "<<" || (!key.Typed && key.Tag != "!!merge"):
			n.Pairs = append(n.Pairs, Pair{key, value})
		case value.Kind == List:
			sources = append(sources, value.Items...)
		default:
			sources = append(sources, value)
		}
	}
	for _, source := range sources {
		if source.Kind != Map {
			return source.Errorf("<< merges mappings, and this is %s; point it at a mapping", source.Kind)
		}
		taken := make(map[string]bool, len(n.Pairs))
		for _, p := range n.Pairs {
			taken[p.Key.Text] = true
		}
		var merged []Pair
		for _, p := range source.Pairs {
			if !taken[p.Key.Text] {
				merged = append(merged, p)
			}
		}
		n.Pairs = append(merged, n.Pairs...)
	}
	return nil
}
