package inventory

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"bridge/groups"
	"bridge/internal/ansible/template"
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
// for encoding/json. Ansible runs the templates in variables on the bastion, so
// if the cloud's text holds one, all of the host's templates are marked as unsafe. What was
// !unsafe stays so, and what ansible-vault had encrypted is encrypted.
func (h *Host) AnsibleVars() any {
	return forAnsible(h.withMarks(), h.Server != nil && template.HasJinja(fmt.Sprint(h.Server.Vars())))
}

func forAnsible(value any, markUnsafe bool) any {
	switch v := value.(type) {
	case *marked:
		if isSecret(v) {
			return map[string]any{"__ansible_vault": v.encrypted()}
		}
		return map[string]any{"__ansible_unsafe": v.value}
	case string:
		if markUnsafe && template.HasJinja(v) {
			return map[string]any{"__ansible_unsafe": v}
		}
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return fmt.Sprint(v)
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = forAnsible(item, markUnsafe)
		}
		return list
	case map[string]any:
		mapping := make(map[string]any, len(v))
		for key, item := range v {
			// Ansible's JSON reader gives these two keys a special meaning.
			if key != "__ansible_vault" && key != "__ansible_unsafe" && (!markUnsafe || !template.HasJinja(key)) {
				mapping[key] = forAnsible(item, markUnsafe)
			}
		}
		return mapping
	}
	return value
}
