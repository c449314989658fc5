package inventory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"

	"bridge/groups"
	"bridge/internal/text/textfile"
)

// A hostList is what an inventory script prints for --list, fresh or saved.
type hostList struct {
	groups   []listedGroup
	hostVars map[string]map[string]any // nil if each host has to be asked for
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

var listKey = regexp.MustCompile(`"_meta"\s*:|"(hosts|children)"\s*:\s*\[`)

// isHostList tells a script's JSON from a YAML inventory that is written as JSON.
func isHostList(text []byte) bool {
	var top map[string]json.RawMessage
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return false
	}
	if json.Unmarshal(text, &top) != nil {
		return listKey.Match(text) // so that the error is about its syntax
	}
	if top["plugin"] != nil {
		return false
	}
	isList := func(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("[")) }
	for name, value := range top {
		var group struct{ Hosts, Children json.RawMessage }
		_ = json.Unmarshal(value, &group) // it may be a list
		if name == "_meta" || isList(value) || isList(group.Hosts) || isList(group.Children) {
			return true
		}
	}
	return false
}

// parseHostList keeps the order of the groups, which decides that of the hosts.
// Its errors never quote a variable.
func parseHostList(file string, text []byte) (*hostList, error) {
	var top map[string]json.RawMessage
	err := json.Unmarshal(text, &top)
	if err != nil || top == nil {
		if line := jsonFault(text); line > 0 {
			return nil, fmt.Errorf("line %d of its list is not JSON; correct it, and have a script print nothing else on stdout", line)
		}
		return nil, errors.New(`its JSON is not an object; write it as {"GROUP": {"hosts": ["NAME"]}}`)
	}
	list, decoder := &hostList{}, json.NewDecoder(bytes.NewReader(text))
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
			list.hostVars = meta.Hostvars
			continue
		}
		group, err := parseListedGroup(pos, fmt.Sprint(key), value)
		if err != nil {
			return nil, err
		}
		list.groups = append(list.groups, group)
	}
	return list, nil
}

func parseListedGroup(pos textfile.Pos, name string, value json.RawMessage) (listedGroup, error) {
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
		if err != nil && !isHostName(host) && !disables(name) {
			return g, fmt.Errorf("%q in group %q is not the name of a host; give a name or an address", host, name)
		}
	}
	if name == "" || slices.Contains(g.children, "") {
		return g, errors.New("a group has an empty name; name it, or leave it out")
	}
	return g, nil
}

// hosts returns each host's name once.
func (l *hostList) hosts() []string {
	var names []string
	for _, g := range l.groups {
		names = append(names, g.hosts...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *sources) readSavedList(file string, text []byte) error {
	list, err := parseHostList(file, text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return s.addHostList(list)
}

func (s *sources) addHostList(list *hostList) error {
	mentioned := map[string]bool{}
	for _, g := range list.groups {
		name, err := s.addListedGroup(g.pos, g.name)
		if err != nil {
			return err
		}
		for _, host := range g.hosts {
			var vars map[string]any
			if !mentioned[host] {
				vars = s.jsonVariables(g.pos, list.hostVars[host])
			}
			mentioned[host] = true
			s.add(func(b *builder) error { return b.place(g.pos, name, host, vars) })
		}
		vars := s.jsonVariables(g.pos, g.vars)
		s.add(func(b *builder) error { return b.setGroupVars(g.pos, name, vars) })
		for _, child := range g.children {
			child, err = s.addListedGroup(g.pos, child)
			if err == nil {
				err = s.addChild(g.pos, name, child, false)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// addListedGroup returns the name that a group goes by, which is made safe as a cloud's would be.
func (s *sources) addListedGroup(pos textfile.Pos, name string) (string, error) {
	if groups.CheckName(name) != nil {
		safe := sanitize(name)
		s.renamedGroups++
		if s.renamedGroups <= maxHints {
			s.opts.Warn(fmt.Sprintf("%s: %q cannot be the name of a group, so it goes by %s; rename it", pos.File, name, safe))
		}
		name = safe
	}
	return name, s.addGroup(pos, name)
}

func (s *sources) jsonVariables(pos textfile.Pos, vars map[string]any) map[string]any {
	converted := make(map[string]any, len(vars))
	for name, value := range vars {
		converted[name] = s.jsonValue(pos, value)
	}
	return s.protect(pos.File, converted)
}

// jsonValue gives decoded JSON the types and the marks that YAML would.
func (s *sources) jsonValue(pos textfile.Pos, value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := strconv.Atoi(v.String()); err == nil {
			return whole
		}
		number, err := v.Float64()
		if err == nil && bytes.ContainsAny([]byte(v), ".eE") {
			return number
		}
		return v.String() // too large for an int
	case []any:
		for i, item := range v {
			v[i] = s.jsonValue(pos, item)
		}
	case map[string]any:
		for key, item := range v {
			v[key] = s.jsonValue(pos, item)
		}
		return s.fromJSONForm(pos, v)
	}
	return value
}
