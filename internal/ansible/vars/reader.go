package vars

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"bridge/internal/ansible/template"
	"bridge/internal/secrets/mask"
	"bridge/internal/system/filestamp"
	"bridge/internal/text/textfile"
)

// Login are the variables that decide which machine is reached, and as whom. They
// are never masked, and it is an error if one cannot be decrypted.
var Login = []string{"ansible_host", "ansible_ssh_host", "ansible_port", "ansible_ssh_port", "ansible_user", "ansible_ssh_user", "bridge_jump"}

// Priority is the variable that orders a group among those of its depth.
const Priority = "ansible_group_priority"

// isShown reports whether a variable stays unmasked even if it was encrypted.
func isShown(name string) bool { return slices.Contains(Login, name) || name == Priority }

// A Vault decrypts and encrypts as ansible-vault does.
type Vault interface {
	Decrypt(text []byte) ([]byte, error)
	Encrypt(plain, like []byte) ([]byte, error) // with the password of the text like
}

// Options give a Reader its keys, and say where it reports.
type Options struct {
	Vault         Vault                        // nil if there is no password
	DecryptAge    func([]byte) ([]byte, error) // decrypts the key of a sops file; may be nil
	Secret        func(...string)              // receives each value that must be masked
	Warn          func(string)
	MergingConfig string // the ansible.cfg that sets hash_behaviour to merge, if one does
}

// A Reader decrypts and marks variables. It is not safe for concurrent use.
type Reader struct {
	Stamps filestamp.Set // of the files and folders that it has read
	Locked []LockedFile

	opts      Options
	encrypted map[string][]byte // the encrypted text of each file that DecryptFile was given
	unmerged  map[string]bool   // the variables that Override has warned of
}

// A LockedFile has variables that are left out, because there is no key for them.
type LockedFile struct{ Name, Tool, Remedy string }

// NewReader returns a Reader that has read nothing yet.
func NewReader(opts Options) *Reader {
	return &Reader{opts: opts, encrypted: map[string][]byte{}, unmerged: map[string]bool{}}
}

// leaveOut records a locked file, and warns the first time.
func (r *Reader) leaveOut(file LockedFile, warning string) {
	if !slices.Contains(r.Locked, file) {
		r.Locked = append(r.Locked, file)
		r.opts.Warn(warning)
	}
}

const setPassword = "set secrets.vault_password_file"

// DecryptFile decrypts the text of a file from ansible-vault. Every variable that
// is read from that file afterwards is a secret.
func (r *Reader) DecryptFile(file string, text []byte) ([]byte, error) {
	if r.opts.Vault == nil {
		return nil, fmt.Errorf("%s: encrypted with ansible-vault; %s", file, setPassword)
	}
	r.encrypted[file] = text
	plain, err := r.opts.Vault.Decrypt(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return plain, nil
}

// vaultValue reads the text of a !vault value.
func (r *Reader) vaultValue(pos textfile.Pos, text string) *mark {
	m := &mark{encrypted: func() string { return text }, pos: pos, literal: true}
	if r.opts.Vault == nil {
		m.locked = errors.New(setPassword)
		r.leaveOut(LockedFile{pos.File, "ansible-vault", setPassword}, pos.File+" has values encrypted with ansible-vault, so their variables are left out; "+setPassword)
		return m
	}
	plain, err := r.opts.Vault.Decrypt([]byte(text))
	m.value, m.locked = string(plain), err
	return m
}

// secret marks a value that has no encrypted text of its own. For Ansible it is
// encrypted with the same password as the text like. Without a password Ansible
// gets a placeholder, which it refuses to use.
func (r *Reader) secret(value any, like []byte) *mark {
	return &mark{value: value, encrypted: sync.OnceValue(func() string {
		if r.opts.Vault == nil {
			return mask.Hidden
		}
		text, err := r.opts.Vault.Encrypt([]byte(fmt.Sprint(value)), like)
		if err != nil {
			return mask.Hidden
		}
		return string(text)
	})}
}

// Protect marks variables as secret, in place, if they come from an encrypted
// file. It gives every secret among them to the mask, and returns vars.
func (r *Reader) Protect(file string, vars map[string]any) map[string]any {
	like := r.encrypted[file]
	for name, value := range vars {
		shown := isShown(name)
		if like != nil && !shown {
			vars[name] = transform(value, func(leaf any) any {
				switch v := leaf.(type) {
				case nil, bool:
					return leaf
				case *mark:
					if isSecret(v) {
						return v
					}
					m := r.secret(v.value, like)
					m.literal = true
					return m
				}
				return r.secret(leaf, like)
			})
		}
		findMark(vars[name], func(m *mark) bool {
			if isSecret(m) && !isLocked(m) && !shown {
				r.opts.Secret(fmt.Sprint(m.value))
			}
			return false
		})
	}
	return vars
}

// MarkComposed marks a value that an expression has made of the variables from. It
// is secret if it contains one of their secrets. A template in it is unsafe if it
// may have come from an unsafe variable, or from a cloud.
func (r *Reader) MarkComposed(value any, from map[string]any, inCloud bool) any {
	return transform(value, func(leaf any) any {
		text := fmt.Sprint(leaf)
		containsSecret := func(m *mark) bool {
			secret := fmt.Sprint(m.value)
			return isSecret(m) && !isLocked(m) && (text == secret || len(secret) >= mask.MinLength && strings.Contains(text, secret))
		}
		if source := findMark(from, containsSecret); source != nil {
			m := r.secret(leaf, []byte(source.encrypted()))
			m.literal = true
			return m
		}
		_, isText := leaf.(string)
		if isText && template.HasJinja(text) && (inCloud || HasUnsafe(from)) {
			return unsafe(text)
		}
		return leaf
	})
}
