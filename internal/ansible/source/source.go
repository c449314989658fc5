// Package source parses the files that hosts and groups come from: Ansible's INI
// and YAML inventories, the JSON of inventory scripts, salt-ssh rosters, and the
// files of plugins. It tells the formats apart by their content, and applies nothing.
package source

import (
	"cmp"
	"fmt"
	"path/filepath"

	"bridge/groups"
	"bridge/internal/ansible/plugin"
	"bridge/internal/ansible/vars"
	"bridge/internal/secrets/sops"
	"bridge/internal/secrets/vault"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// A File is one source, parsed. At most one of its fields is set.
type File struct {
	Statements  []Statement
	Rules       []groups.Rule
	Constructed *plugin.Constructed
	OpenStack   *plugin.OpenStack
}

// A Statement is one thing that a source says about a group.
type Statement struct {
	Kind  Kind
	Pos   textfile.Pos
	Group string
	Name  string         // a child group, or an entry of hosts such as web[1:3]:2222
	Vars  map[string]any // with the marks of package vars
}

// A Kind is what a Statement says.
type Kind int

// The kinds of Statement.
const (
	DefineGroup  Kind = iota // the group exists
	RequireGroup             // some source must define the group
	SetVars                  // the group has Vars
	AddHosts                 // the hosts of Name are in the group, and have Vars
	DefineChild              // the group Name exists, and is in the group
	RequireChild             // the group Name is in the group, and some source must define it
)

// A Parser parses sources. It is not safe for concurrent use.
type Parser struct {
	Vars   *vars.Reader
	Warn   func(string)
	Secret func(...string) // receives each value that must be masked
	// HoldsPatterns reports whether a name is that of a group to which the caller gives
	// a meaning. Such a group may list patterns, and its name is never taken for a host's.
	HoldsPatterns func(group string) bool

	statements    []Statement // of the source that is being parsed
	renamedGroups int
}

// Parse parses the text of a file in any format, and decrypts it if need be.
func (p *Parser) Parse(path string, text []byte) (f File, err error) {
	if vault.IsEncrypted(text) {
		text, err = p.Vars.DecryptFile(path, text)
	}
	switch err = cmp.Or(err, checkPlainRoster(path, text)); {
	case err != nil:
		return f, err
	case sops.IsEncrypted(text):
		return f, fmt.Errorf("%s is encrypted with sops, which only group_vars and host_vars may be; move its secrets there, or use ansible-vault", path)
	case commentedJSON(text):
		return f, fmt.Errorf("%s is JSON that starts with a comment, which JSON cannot have; remove the comment", path)
	case isList(text):
		list, err := p.ParseList(path, text)
		if err != nil {
			return f, fmt.Errorf("%s: %w", path, err)
		}
		return p.FromList(list)
	case IsYAML(path, text):
		return p.parseYAML(path, text)
	case isRules(path, text):
		f.Rules, err = groups.ParseRules(path, text)
		return f, err
	}
	return p.finish(p.readINI(path, text))
}

func (p *Parser) parseYAML(path string, text []byte) (f File, err error) {
	root, err := yaml11.Parse(path, yaml11.FromJSON(text))
	if err != nil {
		if line := jsonFault(text); line > 0 && filepath.Ext(path) == ".json" {
			err = textfile.Pos{File: path, Line: line}.Errorf("not valid JSON; correct it, and remove any comment")
		}
		return f, err
	}
	switch name := plugin.Name(root); name {
	case "":
		if p.isRoster(root) {
			return p.finish(p.readRoster(root))
		}
		return p.finish(p.readGroups(root))
	case "yamlgroup":
		f.Rules, err = groups.ParseYAMLGroups(path, text)
	case "constructed":
		f.Constructed, err = plugin.ParseConstructed(root)
	case "openstack":
		f.OpenStack, err = plugin.ParseOpenStack(root)
	default:
		err = root.Get("plugin").Errorf("bridge has no plugin %q; %s", name, suggest.OneOf(name, []string{"yamlgroup", "constructed", "openstack"}))
	}
	return f, err
}

// finish returns the statements so far, and starts afresh.
func (p *Parser) finish(err error) (File, error) {
	f := File{Statements: p.statements}
	p.statements = nil
	return f, err
}

// addGroup adds a statement of the kind DefineGroup or RequireGroup.
func (p *Parser) addGroup(kind Kind, pos textfile.Pos, group string) error {
	p.statements = append(p.statements, Statement{Kind: kind, Pos: pos, Group: group})
	return checkGroupName(pos, group)
}

// addChild adds a statement of the kind DefineChild or RequireChild.
func (p *Parser) addChild(kind Kind, pos textfile.Pos, group, child string) error {
	p.statements = append(p.statements, Statement{Kind: kind, Pos: pos, Group: group, Name: child})
	return checkGroupName(pos, child)
}

func (p *Parser) addHosts(pos textfile.Pos, group, entry string, vars map[string]any) {
	p.statements = append(p.statements, Statement{AddHosts, pos, group, entry, vars})
}

func (p *Parser) setVars(pos textfile.Pos, group string, vars map[string]any) {
	p.statements = append(p.statements, Statement{Kind: SetVars, Pos: pos, Group: group, Vars: vars})
}

func checkGroupName(pos textfile.Pos, name string) error {
	if err := groups.CheckName(name); err != nil {
		return pos.Errorf("%w", err)
	}
	return nil
}
