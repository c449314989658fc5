package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"bridge/internal/ansible/template"
	"bridge/internal/secrets/mask"
	"bridge/internal/text/textfile"
	"bridge/internal/text/yaml11"
)

// This file keeps track of which values are tagged !unsafe and which were
// encrypted. While sources are read, such a value is wrapped in a *marked.
// Host.Vars hold the plain value, and Host.AnsibleVars puts the marks back.

// A Vault decrypts and encrypts as ansible-vault does.
type Vault interface {
	Decrypt(text []byte) ([]byte, error)
	// Encrypt uses the password that the text like is encrypted with, or the
	// default one if that text is not from ansible-vault.
	Encrypt(plain, like []byte) ([]byte, error)
}

// A marked value is text or a number that is unsafe, or else a secret.
type marked struct {
	value     any
	encrypted func() string // nil unless it is a secret
	locked    *lock         // set for a secret that cannot be decrypted
	literal   bool          // {{ }} in it is no template
}

func unsafe(text string) *marked { return &marked{value: text, literal: true} }

// loginVars decide which machine is reached, and as whom. They are never
// masked, and it is an error if one cannot be decrypted.
var loginVars = []string{"ansible_host", "ansible_ssh_host", "ansible_port", "ansible_ssh_port", "ansible_user", "ansible_ssh_user", "bridge_jump"}

func isShown(name string) bool { return slices.Contains(loginVars, name) || name == priorityVar }

// transform returns a copy of a value in which leaf has replaced all that is neither a list nor a mapping.
func transform(value any, leaf func(any) any) any {
	switch v := value.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = transform(item, leaf)
		}
		return list
	case map[string]any:
		mapping := make(map[string]any, len(v))
		for key, item := range v {
			mapping[key] = transform(item, leaf)
		}
		return mapping
	}
	return leaf(value)
}

// findMark returns a marked value within value that passes a test, or nil.
func findMark(value any, test func(*marked) bool) *marked {
	switch v := value.(type) {
	case *marked:
		if test(v) {
			return v
		}
	case []any:
		for _, item := range v {
			if m := findMark(item, test); m != nil {
				return m
			}
		}
	case map[string]any:
		for _, item := range v {
			if m := findMark(item, test); m != nil {
				return m
			}
		}
	}
	return nil
}

func anyMark(*marked) bool     { return true }
func isSecret(m *marked) bool  { return m.encrypted != nil }
func isLocked(m *marked) bool  { return m.locked != nil }
func isLiteral(m *marked) bool { return m.literal }

// unmarked returns variables as plain values, without those that cannot be decrypted.
func unmarked(vars map[string]any) map[string]any {
	plain := maps.Clone(vars)
	for name, value := range vars {
		switch {
		case findMark(value, isLocked) != nil:
			delete(plain, name)
		case findMark(value, anyMark) != nil:
			plain[name] = transform(value, func(leaf any) any {
				if m, ok := leaf.(*marked); ok {
					return m.value
				}
				return leaf
			})
		}
	}
	return plain
}

// setVars gives a host its variables. It fails if one that bridge reads cannot be decrypted.
func (b *builder) setVars(h *Host, vars map[string]any) error {
	h.Vars, h.marked = vars, nil
	if findMark(vars, anyMark) == nil {
		return nil
	}
	h.Vars, h.marked = unmarked(vars), vars
	return cmp.Or(h.Locked(loginVars...), h.Locked(b.opts.Needed...))
}

// Unsafe reports whether a variable holds text in which {{ }} must not be
// evaluated: what is tagged !unsafe or !vault, and what a cloud says.
func (h *Host) Unsafe(name string) bool {
	return h.Server != nil && name == "openstack" || findMark(h.marked[name], isLiteral) != nil
}

// Secret reports whether a variable holds something that ansible-vault or sops had encrypted.
func (h *Host) Secret(name string) bool { return findMark(h.marked[name], isSecret) != nil }

const setPassword = "set secrets.vault_password_file"

func (s *sources) decrypt(pos textfile.Pos, text []byte) ([]byte, error) {
	if s.opts.Vault == nil {
		return nil, pos.Errorf("encrypted with ansible-vault; %s", setPassword)
	}
	plain, err := s.opts.Vault.Decrypt(text)
	if err != nil {
		return nil, pos.Errorf("%w", err)
	}
	return plain, nil
}

// vaultValue reads the text of a !vault value.
func (s *sources) vaultValue(pos textfile.Pos, text string) *marked {
	m := &marked{encrypted: func() string { return text }, literal: true}
	if s.opts.Vault == nil {
		m.locked = &lock{pos, errors.New(setPassword)}
		s.leaveOut(lockedFile{pos.File, "ansible-vault", setPassword}, pos.File+" has values encrypted with ansible-vault, so their variables are left out; "+setPassword)
		return m
	}
	plain, err := s.opts.Vault.Decrypt([]byte(text))
	m.value = string(plain)
	if err != nil {
		m.locked = &lock{pos, err}
	}
	return m
}

// A lockedFile has variables that are left out, because they cannot be decrypted.
type lockedFile struct{ name, tool, remedy string }

// leaveOut notes a locked file, and warns the first time.
func (s *sources) leaveOut(file lockedFile, warning string) {
	if !slices.Contains(s.locked, file) {
		s.locked = append(s.locked, file)
		s.opts.Warn(warning)
	}
}

// secret marks a value that has no encrypted text of its own. For Ansible it is
// encrypted with the same password as the text like. Without a password Ansible
// gets a placeholder, which it refuses to use.
func (s *sources) secret(value any, like []byte) *marked {
	return &marked{value: value, encrypted: sync.OnceValue(func() string {
		if s.opts.Vault == nil {
			return mask.Hidden
		}
		text, err := s.opts.Vault.Encrypt([]byte(fmt.Sprint(value)), like)
		if err != nil {
			return mask.Hidden
		}
		return string(text)
	})}
}

// protect marks all of some variables as secret if their file was encrypted,
// and has the secrets among them masked.
func (s *sources) protect(file string, vars map[string]any) map[string]any {
	like := s.encrypted[file]
	for name, value := range vars {
		shown := isShown(name)
		if like != nil && !shown {
			vars[name] = transform(value, func(leaf any) any {
				switch v := leaf.(type) {
				case nil, bool:
					return leaf
				case *marked:
					if isSecret(v) {
						return v
					}
					m := s.secret(v.value, like)
					m.literal = true
					return m
				}
				return s.secret(leaf, like)
			})
		}
		findMark(vars[name], func(m *marked) bool {
			if isSecret(m) && !isLocked(m) && !shown {
				s.opts.Secret(fmt.Sprint(m.value))
			}
			return false
		})
	}
	return vars
}

// value returns a node's value as n.Value does, with what is unsafe or was encrypted marked.
func (s *sources) value(n *yaml11.Node, literal bool) any {
	literal = literal || n.Tag == "!unsafe"
	switch {
	case n.Tag == "!vault" || n.Tag == "!vault-encrypted":
		return s.vaultValue(n.Pos, n.Text)
	case n.Kind == yaml11.List:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = s.value(item, literal)
		}
		return list
	case n.Kind == yaml11.Map:
		mapping := make(map[string]any, len(n.Pairs))
		for _, p := range n.Pairs {
			mapping[p.Key.Text] = s.value(p.Value, literal)
		}
		return s.fromJSONForm(n.Pos, mapping)
	}
	value := n.Value()
	if _, isBool := value.(bool); n.Tag == sopsTag && !isBool {
		return s.secret(value, nil)
	}
	if text, ok := value.(string); ok && literal {
		return unsafe(text)
	}
	return value
}

// fromJSONForm reads Ansible's JSON for !unsafe and !vault. Any other mapping stays as it is.
func (s *sources) fromJSONForm(pos textfile.Pos, mapping map[string]any) any {
	if text, ok := mapping["__ansible_vault"].(string); ok {
		return s.vaultValue(pos, text)
	}
	if text, ok := mapping["__ansible_unsafe"].(string); ok {
		return unsafe(text)
	}
	return mapping
}

// markComposed marks the result of an expression as secret if it contains one of
// the host's secrets, and as unsafe if it may contain a template from unsafe text.
func (b *builder) markComposed(value any, h *Host, from map[string]any) any {
	return transform(value, func(leaf any) any {
		text := fmt.Sprint(leaf)
		containsSecret := func(m *marked) bool {
			secret := fmt.Sprint(m.value)
			return isSecret(m) && !isLocked(m) && (text == secret || len(secret) >= mask.MinLength && strings.Contains(text, secret))
		}
		if source := findMark(from, containsSecret); source != nil {
			m := b.secret(leaf, []byte(source.encrypted()))
			m.literal = true
			return m
		}
		_, isText := leaf.(string)
		if isText && template.HasJinja(text) && (h.Server != nil || findMark(from, isLiteral) != nil) {
			return unsafe(text)
		}
		return leaf
	})
}

// withholdClaimedSecrets leaves each server only the secrets that it would have
// without its metadata and tags.
func (b *builder) withholdClaimedSecrets(unclaimed *builder) error {
	for id, h := range b.hosts {
		if len(h.CloudGroups) == 0 || h.marked == nil {
			continue
		}
		own := unclaimed.hosts[id]
		vars := maps.Clone(h.marked)
		maps.DeleteFunc(vars, func(name string, _ any) bool { return h.Secret(name) })
		for name, value := range own.withMarks() {
			if h.Secret(name) {
				vars[name] = value
			}
		}
		if err := b.setVars(h, vars); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) withMarks() map[string]any {
	if h.marked != nil {
		return h.marked
	}
	return h.Vars
}
