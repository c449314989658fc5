package playbooks

import (
	"slices"

	"bridge/internal/ansible/template"
	"bridge/internal/yaml11"
)

// fromJinja returns a copy of part of an Ansible play, in which each text means to
// bridge what it meant to Ansible. It refuses the Jinja that bridge cannot evaluate.
func fromJinja(n *yaml11.Node, unsafe bool) (_ *yaml11.Node, err error) {
	same := *n
	same.Items, same.Pairs = slices.Clone(n.Items), slices.Clone(n.Pairs)
	unsafe = unsafe || n.Tag == "!unsafe"
	if unsafe {
		same.Text = template.Escape(n.Text)
	} else if template.HasStatement(n.Text) {
		return nil, n.Errorf("Ansible evaluates {%% %%} and {# #}, and bridge does not; write an expression, as in {{ 'a' if b else 'c' }}, or tag the text !unsafe to keep it as it is")
	}
	for i := 0; i < len(n.Items) && err == nil; i++ {
		same.Items[i], err = fromJinja(n.Items[i], unsafe)
	}
	for i := 0; i < len(n.Pairs) && err == nil; i++ {
		same.Pairs[i].Value, err = fromJinja(n.Pairs[i].Value, unsafe)
	}
	return &same, err
}
