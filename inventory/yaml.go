package inventory

import (
	"bridge/internal/text/suggest"
	"bridge/internal/text/yaml11"
)

// pairs returns the entries of a mapping. A repeated key is refused if YAML
// would silently drop what is under the first.
func pairs(n *yaml11.Node, what, remedy string) ([]yaml11.Pair, error) {
	if n.Kind != yaml11.Map && n.Kind != yaml11.Null {
		return nil, n.Errorf("%s is %s; %s", what, n.Kind, remedy)
	}
	seen := make(map[string]yaml11.Pair, len(n.Pairs))
	for _, p := range n.Pairs {
		first, again := seen[p.Key.Text]
		if again && first.Value.Kind != yaml11.Null {
			return nil, p.Key.Errorf("%q is already on line %d, and YAML would drop that one; merge the two", p.Key.Text, first.Key.Line)
		}
		seen[p.Key.Text] = p
	}
	return n.Pairs, nil
}

// readGroups reads a YAML or JSON inventory.
func (s *sources) readGroups(root *yaml11.Node) error {
	top, err := pairs(root, "this inventory", "write it as all: {hosts: {NAME: }}")
	for _, p := range top {
		if err := s.readGroup(p); err != nil {
			return err
		}
	}
	return err
}

func (s *sources) readGroup(group yaml11.Pair) error {
	name := group.Key.Text
	if err := s.addGroup(group.Key.Pos, name); err != nil {
		return err
	}
	parts, err := pairs(group.Value, "group "+name, "put its hosts under hosts:, each as NAME:")
	if err != nil {
		return err
	}
	for _, part := range parts {
		switch key := part.Key.Text; key {
		case "hosts":
			err = s.readHosts(name, part.Value)
		case "children":
			err = s.readChildren(name, part.Value)
		case "vars":
			var vars map[string]any
			vars, err = s.variables(part.Value)
			s.add(func(b *builder) error { return b.setGroupVars(part.Key.Pos, name, vars) })
		default:
			err = part.Key.Errorf("unknown key %q in group %s; %s", key, name, suggest.Or(key, []string{"hosts", "children", "vars"}, "put it under hosts, children or vars"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// members returns the entries of hosts or children. One name may stand alone.
func members(n *yaml11.Node, what string) ([]yaml11.Pair, error) {
	if n.Kind == yaml11.Scalar {
		return []yaml11.Pair{{Key: n, Value: &yaml11.Node{Pos: n.Pos}}}, nil
	}
	return pairs(n, what, "write each as NAME:, with a colon and no dash")
}

func (s *sources) readHosts(group string, n *yaml11.Node) error {
	hosts, err := members(n, "hosts")
	for _, p := range hosts {
		vars, err := s.variables(p.Value)
		if err != nil {
			return err
		}
		pos, name := p.Key.Pos, p.Key.Text
		s.add(func(b *builder) error { return b.place(pos, group, name, vars) })
	}
	return err
}

func (s *sources) readChildren(parent string, n *yaml11.Node) error {
	children, err := members(n, "children")
	for _, p := range children {
		if p.Value.Kind != yaml11.Null {
			if err := s.readGroup(p); err != nil {
				return err
			}
		}
		if err := s.addChild(p.Key.Pos, parent, p.Key.Text, false); err != nil {
			return err
		}
	}
	return err
}

func (s *sources) variables(n *yaml11.Node) (map[string]any, error) {
	if n.Kind != yaml11.Map && n.Kind != yaml11.Null {
		return nil, n.Errorf("variables are %s here; write them as key: value lines", n.Kind)
	}
	vars, _ := s.value(n, false).(map[string]any)
	return s.protect(n.File, vars), nil
}
