package source

import (
	"slices"

	"bridge/internal/text/suggest"
	"bridge/internal/yaml11"
)

// readGroups reads a YAML or JSON inventory.
func (p *Parser) readGroups(root *yaml11.Node) error {
	top, err := root.UniquePairs("this inventory", "write it as all: {hosts: {NAME: }}")
	for _, pair := range top {
		if err := p.readGroup(pair); err != nil {
			return err
		}
	}
	return err
}

func (p *Parser) readGroup(group yaml11.Pair) error {
	name := group.Key.Text
	if err := p.addGroup(DefineGroup, group.Key.Pos, name); err != nil {
		return err
	}
	parts, err := group.Value.UniquePairs("group "+name, "put its hosts under hosts:, each as NAME:")
	if err != nil {
		return err
	}
	for _, part := range parts {
		switch key := part.Key.Text; key {
		case "hosts":
			err = p.readHosts(name, part.Value)
		case "children":
			err = p.readChildren(name, part.Value)
		case "vars":
			var vars map[string]any
			vars, err = p.Vars.FromYAML(part.Value)
			p.setVars(part.Key.Pos, name, vars)
		default:
			err = part.Key.Errorf("unknown key %q in group %s; %s", key, name, suggest.Or(key, []string{"hosts", "children", "vars"}, "put it under hosts, children or vars"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IsPart reports whether an entry of a mapping is one of the three parts of a group.
func IsPart(pair yaml11.Pair) bool {
	return pair.Key.Text == "hosts" || pair.Key.Text == "children" || pair.Key.Text == "vars"
}

// members returns the entries of hosts or children. One name may stand alone.
func members(n *yaml11.Node, what string) ([]yaml11.Pair, error) {
	if n.Kind == yaml11.Scalar {
		return []yaml11.Pair{{Key: n, Value: &yaml11.Node{Pos: n.Pos}}}, nil
	}
	return n.UniquePairs(what, "write each as NAME:, with a colon and no dash")
}

func (p *Parser) readHosts(group string, n *yaml11.Node) error {
	hosts, err := members(n, "hosts")
	p.statements = slices.Grow(p.statements, len(hosts))
	for _, pair := range hosts {
		vars, err := p.Vars.FromYAML(pair.Value)
		if err != nil {
			return err
		}
		p.addHosts(pair.Key.Pos, group, pair.Key.Text, vars)
	}
	return err
}

func (p *Parser) readChildren(parent string, n *yaml11.Node) error {
	children, err := members(n, "children")
	for _, pair := range children {
		if pair.Value.Kind != yaml11.Null {
			if err := p.readGroup(pair); err != nil {
				return err
			}
		}
		if err := p.addChild(DefineChild, pair.Key.Pos, parent, pair.Key.Text); err != nil {
			return err
		}
	}
	return err
}
