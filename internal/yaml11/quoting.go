package yaml11

import "regexp"

// knownTag matches the tags that YAML, Ansible and Ruby give a meaning.
var knownTag = regexp.MustCompile(`^(!!(str|int|float|bool|null|binary|timestamp|map|omap|pairs|seq|set|merge|python/.+)|!(vault|vault-encrypted|unsafe|binary|ruby/.+))$`)

// CheckQuoting is for a file of secrets. It finds a password that starts with !
// or & and has no quotes, whose first word YAML takes for a tag or an anchor and
// leaves out of the value.
func (n *Node) CheckQuoting() error {
	switch {
	case n.Tag != "" && !knownTag.MatchString(n.Tag):
		return n.Errorf("a value starts with !, so YAML takes its first word for a tag; put the value in single quotes")
	case n.idleAnchor && n.Typed:
		return n.Errorf("a value starts with &, so YAML takes its first word for an anchor; put the value in single quotes, or remove the anchor, which nothing uses")
	}
	for _, item := range n.Items {
		if err := item.CheckQuoting(); err != nil {
			return err
		}
	}
	for _, p := range n.Pairs {
		if err := p.Value.CheckQuoting(); err != nil {
			return err
		}
	}
	return nil
}
