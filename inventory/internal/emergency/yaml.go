package emergency

import (
	"cmp"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/ansible/plugin"
	"bridge/internal/ansible/source"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

func (f *File) readYAML(file string, text []byte) (err error) {
	f.root, err = yaml11.Parse(file, text)
	if err != nil {
		return err
	}
	switch name := plugin.Name(f.root); name {
	case "":
		return f.readGroups(f.root)
	case "yamlgroup":
		rules, err := groups.ParseYAMLGroups(file, text)
		for _, r := range rules {
			err = cmp.Or(err, r.Slip)
			if r.Pattern != nil {
				f.Entries = append(f.Entries, Entry{Pos: textfile.Pos{File: file, Line: r.Line}, Text: r.Pattern.String(), Pattern: r.Pattern})
			}
		}
		return err
	case "constructed":
		c, err := plugin.ParseConstructed(f.root)
		if err != nil {
			return err
		} else if len(c.KeyedGroups)+len(c.Variables) > 0 {
			return f.root.Errorf("the emergency file only Disables; move compose and keyed_groups to a source")
		}
		for _, condition := range c.Conditions {
			f.Entries = append(f.Entries, Entry{Pos: condition.Pos, Text: condition.Name, Condition: &condition})
		}
		return nil
	default:
		return f.root.Get("plugin").Errorf("bridge has no plugin %q; remove the line, and list the hosts", name)
	}
}

// readGroups reads the top of a YAML file, or the children of all.
func (f *File) readGroups(n *yaml11.Node) error {
	if n.Kind != yaml11.Map {
		return f.readNames(n)
	}
	for _, p := range n.Pairs {
		var err error
		switch name := p.Key.Text; {
		case name == groups.All && p.Value.Kind == yaml11.Map:
			for _, part := range p.Value.Pairs {
				if part.Key.Text == "children" {
					err = cmp.Or(err, f.readGroups(part.Value))
				} else {
					err = cmp.Or(err, f.readPart(part))
				}
			}
		case Disables(name) || name == groups.All:
			err = f.readGroup(p.Value)
		case slices.ContainsFunc(p.Value.Pairs, source.IsPart):
			err = f.readGroup(p.Value)
		default:
			err = f.readPart(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readGroup(n *yaml11.Node) error {
	if n.Kind != yaml11.Map {
		return f.readNames(n)
	}
	for _, part := range n.Pairs {
		if err := f.readPart(part); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readPart(part yaml11.Pair) error {
	switch part.Key.Text {
	case "vars":
		return nil
	case "hosts":
		return f.readNames(part.Value)
	case "children":
		return f.readChildren(part.Value)
	}
	return f.readNamed(part)
}

func (f *File) readChildren(n *yaml11.Node) error {
	first := len(f.Entries)
	if n.Kind != yaml11.Map {
		err := f.readNames(n)
		for i := first; i < len(f.Entries); i++ {
			f.Entries[i].Kind = Child
		}
		return err
	}
	for _, p := range n.Pairs {
		kind := Child
		name := p.Key.Text
		if len(p.Value.Pairs)+len(p.Value.Items) > 0 || f.root.Get(name).Kind != yaml11.Null || Disables(name) {
			kind = Optional
		}
		f.Entries = append(f.Entries, Entry{Pos: p.Key.Pos, Text: p.Key.Text, Kind: kind})
		if err := f.readGroup(p.Value); err != nil {
			return err
		}
	}
	return nil
}

// readNames reads names in whatever shape they were written.
func (f *File) readNames(n *yaml11.Node) error {
	if n.Tag != "" && !strings.HasPrefix(n.Tag, "!!") {
		return n.Errorf("YAML takes %s for a tag; remove the !", n.Tag)
	}
	if n.Kind == yaml11.Scalar && strings.TrimSpace(n.Text) != "" {
		f.Entries = append(f.Entries, Entry{Pos: n.Pos, Text: n.Text})
	}
	var err error
	for _, item := range n.Items {
		err = cmp.Or(err, f.readNames(item))
	}
	for _, p := range n.Pairs {
		err = cmp.Or(err, f.readNamed(p))
	}
	return err
}

// readNamed reads KEY: VALUE. The key is usually a host, and the value a remark or
// its variables. But in "name: web01" or "host: [web01]", the value names the hosts.
func (f *File) readNamed(p yaml11.Pair) error {
	switch key := strings.ToLower(p.Key.Text); {
	case slices.Contains([]string{"name", "host", "hosts", "hostname", "group", "groups"}, key) && p.Value.Kind != yaml11.Null:
		return f.readNames(p.Value)
	case slices.Contains([]string{"reason", "comment"}, key):
		return nil
	}
	f.Entries = append(f.Entries, Entry{Pos: p.Key.Pos, Text: p.Key.Text, Comment: p.Value.Text})
	if source.IsHostName(p.Value.Text) && strings.Contains(p.Value.Text, ".") {
		f.Entries = append(f.Entries, Entry{Pos: p.Value.Pos, Text: p.Value.Text, Kind: Optional})
	}
	for _, inner := range p.Value.Pairs { // a host that is indented too far
		if inner.Value.Kind == yaml11.Null && source.IsHostName(inner.Key.Text) {
			f.Entries = append(f.Entries, Entry{Pos: inner.Key.Pos, Text: inner.Key.Text, Kind: Optional})
		}
	}
	if p.Value.Kind == yaml11.List {
		return f.readNames(p.Value)
	}
	return nil
}
