package reclass

import (
	"fmt"
	"slices"
	"strings"

	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// A file is a parsed node or class. Nothing changes it, so nodes share it.
type file struct {
	classes             []include
	applications        []string
	parameters, exports *item // mappings, or nil
	environment         string
	warnings            []string
}

// An include is an entry of classes.
type include struct {
	pos      textfile.Pos
	name     string   // as written, but absolute
	template template // if the name holds a reference
}

// parseFile parses the file of the node or class called name.
func (s Syntax) parseFile(path, name string, text []byte) (*file, error) {
	root, err := yaml11.Parse(path, text)
	if err != nil {
		return nil, err
	}
	if root.Kind != yaml11.Map && root.Kind != yaml11.Null {
		return nil, root.Errorf("the file is %s; write classes, applications, parameters and exports as key: value lines", root.Kind)
	}
	f := &file{warnings: misspelt(root)}
	environment := root.Get("environment")
	if environment.Kind == yaml11.Scalar {
		f.environment = environment.Text
	} else if environment.Kind != yaml11.Null {
		return nil, environment.Errorf("environment is %s; give one name", environment.Kind)
	}
	classes, err := names(root, "classes")
	if err != nil {
		return nil, err
	}
	for _, n := range classes {
		inc, err := s.parseInclude(n.Pos, absolute(n.Text, name))
		if err != nil {
			return nil, err
		}
		f.classes = append(f.classes, inc)
	}
	applications, err := names(root, "applications")
	if err != nil {
		return nil, err
	}
	for _, n := range applications {
		f.applications = append(f.applications, n.Text)
	}
	if f.parameters, err = s.section(f, root, "parameters"); err != nil {
		return nil, err
	}
	f.exports, err = s.section(f, root, "exports")
	return f, err
}

// misspelt warns of keys that reclass would ignore, and that look like its own.
func misspelt(root *yaml11.Node) (warnings []string) {
	sections := []string{"classes", "applications", "parameters", "exports", "environment"}
	for _, p := range root.Pairs {
		if slices.Contains(sections, p.Key.Text) {
			continue
		}
		if near := suggest.Nearest(p.Key.Text, sections); near != "" {
			warnings = append(warnings, fmt.Sprintf("%s: the key %q is ignored; did you mean %q?", p.Key.Pos, p.Key.Text, near))
		}
	}
	return warnings
}

func names(root *yaml11.Node, key string) ([]*yaml11.Node, error) {
	list := root.Get(key)
	if list.Kind != yaml11.List && list.Kind != yaml11.Null {
		return nil, list.Errorf("%s is %s; write it as a list, with - before each name", key, list.Kind)
	}
	for _, n := range list.Items {
		if n.Kind != yaml11.Scalar || n.Text == "" {
			return nil, n.Errorf("an entry of %s is not a name; write one after each -", key)
		}
	}
	return list.Items, nil
}

// absolute resolves a class name in the file called from: each leading dot
// takes one part off the end of from.
func absolute(name, from string) string {
	rest := strings.TrimLeft(name, ".")
	if rest == name {
		return name
	}
	parts := strings.Split(from, ".")
	kept := max(0, len(parts)-(len(name)-len(rest)))
	return strings.Join(append(parts[:kept], rest), ".")
}

func (s Syntax) parseInclude(pos textfile.Pos, name string) (include, error) {
	if strings.ContainsAny(name, " /") {
		return include{}, pos.Errorf("the class name %q holds a space or a slash; write a/b.yml as a.b, one class to an entry", name)
	}
	t, err := s.parseTemplate(name)
	if err != nil {
		return include{}, pos.Errorf("class %s: %w", name, err)
	}
	return include{pos, name, t}, nil
}

func (s Syntax) section(f *file, root *yaml11.Node, key string) (*item, error) {
	switch n := root.Get(key); n.Kind {
	case yaml11.Null:
		return nil, nil
	case yaml11.Map:
		c := converter{Syntax: s, file: f}
		if key == "exports" {
			c.path = []string{key}
		}
		return c.convert(n, false)
	default:
		return nil, n.Errorf("%s is %s; write it as key: value lines", key, n.Kind)
	}
}

// A converter turns YAML into items.
type converter struct {
	Syntax
	file *file    // the file that warnings are added to
	path []string // the keys above the value that is being converted
}

// convert makes an item of n. Nothing inside a list is ever merged, so there a
// key's prefix is part of the key.
func (c *converter) convert(n *yaml11.Node, inList bool) (*item, error) {
	if n.Tag != "" && !strings.HasPrefix(n.Tag, "!!") {
		return nil, n.Errorf("%s: reclass knows no YAML tags; quote a value that starts with !", strings.Join(c.path, c.Delimiter))
	}
	switch n.Kind {
	case yaml11.List:
		entries := make([]entry, len(n.Items))
		for i, element := range n.Items {
			it, err := c.convert(element, true)
			if err != nil {
				return nil, err
			}
			entries[i].item = it
		}
		return container(listKind, n.Pos, entries), nil
	case yaml11.Map:
		return c.mapping(n, inList)
	}
	if kind := lostType(n); kind != "" {
		c.file.warnings = append(c.file.warnings, fmt.Sprintf("%s: %s is %s to reclass, and stays text here; quote it", n.Pos, strings.Join(c.path, c.Delimiter), kind))
	}
	value := scalarOf(n)
	text, _ := value.(string)
	t, err := c.parseTemplate(text)
	if err != nil {
		return nil, n.Errorf("%s: %w", strings.Join(c.path, c.Delimiter), err)
	} else if t != nil {
		return &item{kind: templateKind, pos: n.Pos, template: t}, nil
	}
	return scalar(n.Pos, value), nil
}

func (c *converter) mapping(n *yaml11.Node, inList bool) (*item, error) {
	entries := make([]entry, 0, len(n.Pairs))
	places := make(map[string]int, len(n.Pairs))
	for _, p := range n.Pairs {
		key := keyOf(p.Key, inList)
		e := entry{key: key}
		switch {
		case inList:
		case strings.HasPrefix(key, c.Override):
			e = entry{key: key[len(c.Override):], mode: override}
		case strings.HasPrefix(key, c.Constant):
			e = entry{key: key[len(c.Constant):], mode: constant}
		}
		var err error
		c.path = append(c.path, e.key)
		if e.item, err = c.convert(p.Value, inList); err != nil {
			return nil, err
		}
		c.path = c.path[:len(c.path)-1]
		if i, twice := places[key]; twice {
			entries[i] = e
		} else {
			places[key], entries = len(entries), append(entries, e)
		}
	}
	it := container(mapKind, n.Pos, entries)
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.mode != merge }) {
		it.index = places
	}
	return it, nil
}

// keyOf returns a key as text. reclass turns the keys that it merges into text as Python
// does, so yes becomes "True". It merges nothing in a list, so a key there is written as in JSON.
func keyOf(n *yaml11.Node, inList bool) string {
	value := scalarOf(n)
	_, isText := value.(string)
	if inList && !isText {
		return string(appendScalar(nil, value))
	}
	return pythonScalar(value)
}
