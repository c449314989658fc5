package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"bridge/groups"
	"bridge/internal/text/textfile"
)

// A List is what an inventory script prints for --list, or a file that holds the same.
type List struct {
	HostVars map[string]map[string]any // nil if each host has to be asked for
	groups   []listedGroup
}

type listedGroup struct {
	pos             textfile.Pos
	name            string
	hosts, children []string
	vars            map[string]any
}

func decodeJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// jsonFault returns the line on which a text stops being JSON, or 0.
func jsonFault(text []byte) int {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
	}
	return 0
}

// ParseList parses the JSON of a List. It keeps the order of the groups, which
// decides that of the hosts. Its errors never quote a variable.
func (p *Parser) ParseList(file string, text []byte) (*List, error) {
	var top map[string]json.RawMessage
	err := json.Unmarshal(text, &top)
	if err != nil || top == nil {
		if line := jsonFault(text); line > 0 {
			return nil, fmt.Errorf("line %d of its list is not JSON; correct it, and have a script print nothing else on stdout", line)
		}
		return nil, errors.New(`its JSON is not an object; write it as {"GROUP": {"hosts": ["NAME"]}}`)
	}
	list, decoder := &List{}, json.NewDecoder(bytes.NewReader(text))
	pos, counted := textfile.Pos{File: file, Line: 1}, int64(0)
	_, _ = decoder.Token() // the text is known to be an object
	for decoder.More() {
		key, _ := decoder.Token()
		pos.Line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		if key == "_meta" {
			var meta struct{ Hostvars map[string]map[string]any }
			if decodeJSON(value, &meta) != nil {
				return nil, errors.New("_meta.hostvars is not an object of each host's variables; correct it")
			}
			list.HostVars = meta.Hostvars
			continue
		}
		group, err := p.parseListedGroup(pos, fmt.Sprint(key), value)
		if err != nil {
			return nil, err
		}
		list.groups = append(list.groups, group)
	}
	return list, nil
}

func (p *Parser) parseListedGroup(pos textfile.Pos, name string, value json.RawMessage) (listedGroup, error) {
	g := listedGroup{pos: pos, name: name}
	var parts map[string]json.RawMessage
	if json.Unmarshal(value, &parts) != nil {
		parts = map[string]json.RawMessage{"hosts": value}
	}
	if parts != nil && parts["hosts"] == nil && parts["vars"] == nil && parts["children"] == nil && len(parts) > 0 {
		// As in Ansible, this is a host of that name and its variables.
		g.hosts, parts = []string{name}, map[string]json.RawMessage{"vars": value}
	}
	for _, part := range []struct {
		key, shape string
		into       any
	}{{"hosts", "a list of names", &g.hosts}, {"children", "a list of names", &g.children}, {"vars", "an object", &g.vars}} {
		if parts[part.key] != nil && decodeJSON(parts[part.key], part.into) != nil {
			return g, fmt.Errorf("%s of group %q is not %s; correct it", part.key, name, part.shape)
		}
	}
	for _, host := range g.hosts {
		_, err := netip.ParseAddr(host)
		if err != nil && !IsHostName(host) && !p.HoldsPatterns(name) {
			return g, fmt.Errorf("%q in group %q is not the name of a host; give a name or an address", host, name)
		}
	}
	if name == "" || slices.Contains(g.children, "") {
		return g, errors.New("a group has an empty name; name it, or leave it out")
	}
	return g, nil
}

// ParseOutput is ParseList for a script's output. The answers to --host, if there
// are any, give the variables that the list lacks.
func (p *Parser) ParseOutput(script, text string, answers map[string]json.RawMessage) (*List, error) {
	list, err := p.ParseList(script, []byte(text))
	if err != nil {
		return nil, err
	}
	for i := range list.groups {
		list.groups[i].pos.Line = 0 // a line number of the output would mislead after the script's name
	}
	if list.HostVars == nil && answers != nil {
		list.HostVars = map[string]map[string]any{}
		for host, text := range answers {
			var vars map[string]any
			if !json.Valid(text) || decodeJSON(text, &vars) != nil {
				return nil, fmt.Errorf("its answer to --host %s is not a JSON object or YAML without tags; print {} for a host without variables", host)
			}
			list.HostVars[host] = vars
		}
	}
	return list, nil
}

// Hosts returns each host's name once.
func (l *List) Hosts() []string {
	var names []string
	for _, g := range l.groups {
		names = append(names, g.hosts...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FromList returns what a list says, as a source.
func (p *Parser) FromList(list *List) (File, error) { return p.finish(p.readList(list)) }

func (p *Parser) readList(list *List) error {
	mentioned := map[string]bool{}
	for _, g := range list.groups {
		name, err := p.addListedGroup(g.pos, g.name)
		if err != nil {
			return err
		}
		for _, host := range g.hosts {
			var vars map[string]any
			if !mentioned[host] {
				vars = p.Vars.FromJSON(g.pos, list.HostVars[host])
			}
			mentioned[host] = true
			p.addHosts(g.pos, name, host, vars)
		}
		vars := p.Vars.FromJSON(g.pos, g.vars)
		p.setVars(g.pos, name, vars)
		for _, child := range g.children {
			child, err = p.addListedGroup(g.pos, child)
			if err == nil {
				err = p.addChild(DefineChild, g.pos, name, child)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// maxRenameWarnings is how many renamed groups get a warning each.
const maxRenameWarnings = 20

// addListedGroup defines a group and returns its name, which is made safe if need be.
func (p *Parser) addListedGroup(pos textfile.Pos, name string) (string, error) {
	if groups.CheckName(name) != nil {
		safe := SafeName(name)
		p.renamedGroups++
		if p.renamedGroups <= maxRenameWarnings {
			p.Warn(fmt.Sprintf("%s: %q cannot be the name of a group, so it goes by %s; rename it", pos.File, name, safe))
		}
		name = safe
	}
	return name, p.addGroup(DefineGroup, pos, name)
}
