package inventory

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"bridge/groups"
	"bridge/internal/ansible/template"
	"bridge/internal/ansible/vars"
)

// Groups returns the IDs of each group's hosts, those of its children
// included. The group disabled also holds the hosts of the emergency file.
func (inv *Inventory) Groups() map[string][]string {
	members := map[string][]string{}
	for _, name := range inv.graph.Groups() {
		ids := inv.graph.Members(name)
		if len(ids) > 0 || name != groups.Ungrouped {
			members[name] = ids
		}
	}
	return members
}

// WriteGroups writes every group as Ansible INI.
func (inv *Inventory) WriteGroups(w io.Writer) error {
	out, members := bufio.NewWriter(w), inv.Groups()
	fmt.Fprintln(out, "# Written by bridge expand-groups. Edits are lost.")
	for _, name := range sortedKeys(members) {
		fmt.Fprintf(out, "\n[%s]\n", name)
		for _, id := range members[name] {
			fmt.Fprintln(out, id)
		}
	}
	return out.Flush()
}

// AnsibleList returns what an inventory script prints for --list, as a value
// for encoding/json.
func (inv *Inventory) AnsibleList() map[string]any { return inv.ansibleList((*Host).AnsibleVars) }

func (inv *Inventory) ansibleList(varsOf func(*Host) any) map[string]any {
	hostvars, list := map[string]any{}, map[string]any{}
	for name, ids := range inv.Groups() {
		list[name] = map[string]any{"hosts": ids}
	}
	for _, h := range inv.Hosts() {
		hostvars[h.ID] = varsOf(h)
	}
	list["_meta"] = map[string]any{"hostvars": hostvars}
	return list
}

// WriteAnsibleList writes AnsibleList as indented JSON. Every host repeats the variables
// of its groups, so the text can be very large. Only one host's is in memory at a time.
func (inv *Inventory) WriteAnsibleList(w io.Writer) error {
	out := bufio.NewWriter(w)
	if err := writeJSON(out, inv.ansibleList(func(h *Host) any { return h }), ""); err != nil {
		return err
	}
	fmt.Fprintln(out)
	return out.Flush()
}

// writeJSON writes a value as a json.Encoder would, but a mapping one entry at a time.
// A *Host stands for its variables.
func writeJSON(out *bufio.Writer, value any, indent string) error {
	if mapping, _ := value.(map[string]any); len(mapping) > 0 {
		separator, inner := "{\n", indent+"  "
		for _, key := range sortedKeys(mapping) {
			fmt.Fprint(out, separator, inner)
			_ = writeJSON(out, key, inner) // any text can be encoded, and out keeps its first error
			fmt.Fprint(out, ": ")
			if err := writeJSON(out, mapping[key], inner); err != nil {
				return err
			}
			separator = ",\n"
		}
		_, err := fmt.Fprint(out, "\n", indent, "}")
		return err
	}
	if h, ok := value.(*Host); ok {
		value = h.AnsibleVars()
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent(indent, "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := out.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
	return err
}

// AnsibleVars returns what an inventory script prints for --host, as a value
// for encoding/json. What was !unsafe stays so, and what was encrypted is encrypted
// with ansible-vault. Ansible evaluates templates on the bastion, so if the cloud's
// text holds one, all of the host's templates are marked as unsafe.
func (h *Host) AnsibleVars() any {
	return vars.ForAnsible(h.withMarks(), h.Server != nil && template.HasJinja(fmt.Sprint(h.Server.Vars())))
}
