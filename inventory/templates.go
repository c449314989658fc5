package inventory

import "cmp"

// MapTemplates returns a copy of a variable in which fill has replaced each text
// that Ansible would evaluate as a template. What a cloud says, and what is tagged
// !unsafe or !vault, stays as it is.
func (h *Host) MapTemplates(name string, fill func(template string) (any, error)) (any, error) {
	if h.Vars[name] == nil || h.Server != nil && name == "openstack" {
		return h.Vars[name], h.Locked(name)
	}
	var firstErr error
	value := transform(h.withMarks()[name], func(leaf any) any {
		if m, ok := leaf.(*marked); ok {
			if m.literal {
				return m.value
			}
			leaf = m.value
		}
		text, _ := leaf.(string)
		if !jinjaMark.MatchString(text) || saidByCloud(h, text) {
			return leaf
		}
		filled, err := fill(text)
		firstErr = cmp.Or(firstErr, err)
		return filled
	})
	return value, firstErr
}
