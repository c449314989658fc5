package inventory

import (
	"bufio"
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
func (inv *Inventory) AnsibleList() map[string]any {
	hostvars, list := map[string]any{}, map[string]any{}
	for name, ids := range inv.Groups() {
		list[name] = map[string]any{"hosts": ids}
	}
	for _, h := range inv.Hosts() {
		hostvars[h.ID] = h.AnsibleVars()
	}
	list["_meta"] = map[string]any{"hostvars": hostvars}
	return list
}

// AnsibleVars returns what an inventory script prints for --host, as a value
// for encoding/json. What was !unsafe stays so, and what was encrypted is encrypted
// with ansible-vault. Ansible evaluates templates on the bastion, so if the cloud's
// text holds one, all of the host's templates are marked as unsafe.
func (h *Host) AnsibleVars() any {
	return vars.ForAnsible(h.withMarks(), h.Server != nil && template.HasJinja(fmt.Sprint(h.Server.Vars())))
}
