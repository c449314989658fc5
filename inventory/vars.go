package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"bridge/internal/ansible/source"
	"bridge/internal/ansible/vars"
	"bridge/internal/text/textfile"
)

// A Vault decrypts and encrypts as ansible-vault does.
type Vault interface {
	Decrypt(text []byte) ([]byte, error)
	// Encrypt uses the password that the text like is encrypted with, or the
	// default one if that text is not from ansible-vault.
	Encrypt(plain, like []byte) ([]byte, error)
}

func (o Options) secret(values ...string) {
	if o.Secret != nil {
		o.Secret(values...)
	}
}

func (o Options) varsReader() *vars.Reader {
	return vars.NewReader(vars.Options{Vault: o.Vault, DecryptAge: o.DecryptAge, Secret: o.secret, Warn: o.Warn, MergingConfig: o.MergingConfig})
}

// varsHost says which layers of variables apply to the host when it is in some groups.
func (h *Host) varsHost(groups []string) vars.Host {
	names := []string{h.Name, h.ID}
	if h.Server != nil && source.IsHostName(h.Server.ID) {
		names = append(names, h.Server.ID)
	}
	return vars.Host{ID: h.ID, Names: slices.Compact(names), Groups: groups}
}

// setVars gives a host its variables, which may have marks.
func (h *Host) setVars(marked map[string]any) {
	h.Vars, h.marked = marked, nil
	if vars.HasMarks(marked) {
		h.Vars, h.marked = vars.Plain(marked), marked
	}
}

func (h *Host) withMarks() map[string]any {
	if h.marked != nil {
		return h.marked
	}
	return h.Vars
}

// checkNeeded fails if a variable that bridge itself reads cannot be decrypted.
func (h *Host) checkNeeded(opts Options) error {
	return cmp.Or(h.Locked(vars.Login...), h.Locked(opts.Needed...))
}

// Unsafe reports whether a variable holds text in which {{ }} must not be
// evaluated: what is tagged !unsafe or !vault, and what a cloud says.
func (h *Host) Unsafe(name string) bool {
	return h.Server != nil && name == "openstack" || vars.HasUnsafe(h.marked[name])
}

// Secret reports whether a variable holds something that ansible-vault or sops had encrypted.
func (h *Host) Secret(name string) bool { return vars.HasSecret(h.marked[name]) }

// Locked returns why one of some variables cannot be decrypted, or nil. Such a
// variable is left out of Vars.
func (h *Host) Locked(names ...string) error { return vars.Locked(h.marked, names...) }

// Undecrypted describes each !vault value of a host that the password does not decrypt.
func (inv *Inventory) Undecrypted() []string {
	if inv.opts.Vault == nil {
		return nil
	}
	found := map[string]bool{}
	for _, h := range inv.hosts {
		vars.EachLocked(h.marked, func(pos textfile.Pos, cause error) {
			found[fmt.Sprintf("%s: whatever uses this value fails: %v", pos, cause)] = true
		})
	}
	return slices.Sorted(maps.Keys(found))
}

// addressByVars returns where to connect to a host, once all hosts have their variables.
func (h *Host) addressByVars(warn func(string)) string {
	for _, name := range []string{"ansible_ssh_host", "ansible_host"} {
		address, err := h.Filled(name)
		if err != nil {
			warn(fmt.Sprintf("the address of %s: %v", h.ID, err))
			return h.Var(name)
		}
		if address != "" {
			return address
		}
	}
	if h.Server != nil {
		return ""
	}
	return h.Name
}
