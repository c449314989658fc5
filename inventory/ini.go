package inventory

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"bridge/groups"
	"bridge/internal/textfile"
)

func (inv *Inventory) readINI(file string, text []byte) error {
	group, kind := groups.All, ""
	for pos, line := range textfile.Lines(file, text) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		switch {
		case len(fields) == 0 || line[0] == ';':
		case line[0] == '[':
			group, kind, _ = strings.Cut(strings.Trim(fields[0], "[]"), ":")
			inv.graph.AddGroup(group)
		case kind == "children":
			inv.graph.AddChild(group, fields[0])
		case kind == "vars":
			if inv.groupVars[group] == nil {
				inv.groupVars[group] = map[string]any{}
			}
			key, value, _ := strings.Cut(line, "=")
			inv.groupVars[group][strings.TrimSpace(key)] = strings.TrimSpace(value)
		default:
			h := inv.add(fields[0], group)
			for _, field := range fields[1:] {
				key, value, ok := strings.Cut(field, "=")
				if !ok {
					return pos.Errorf("%q is not key=value; write one host a line", field)
				}
				h.Vars[key] = value
			}
		}
	}
	return nil
}

// Groups returns the IDs of each group's hosts, those of its children included.
func (inv *Inventory) Groups() map[string][]string {
	members := map[string][]string{}
	for _, name := range inv.graph.Groups() {
		members[name] = append([]string{}, inv.graph.Members(name)...)
	}
	return members
}

// WriteGroups writes every group as Ansible INI.
func (inv *Inventory) WriteGroups(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "# Written by bridge expand-groups. Edits are lost.")
	for _, name := range inv.graph.Groups() {
		fmt.Fprintf(out, "\n[%s]\n", name)
		for _, id := range inv.graph.Members(name) {
			fmt.Fprintln(out, id)
		}
	}
	return out.Flush()
}
