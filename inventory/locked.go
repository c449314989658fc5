package inventory

import (
	"fmt"
	"maps"
	"slices"

	"bridge/internal/text/textfile"
)

// As in Ansible, a !vault value has to decrypt only if something uses it. One that
// does not decrypt is left out of Host.Vars, and whatever asks for it fails.

// A lock says why a value cannot be decrypted.
type lock struct {
	pos   textfile.Pos
	cause error
}

// Locked returns why one of some variables cannot be decrypted, or nil.
func (h *Host) Locked(names ...string) error { return lockedIn(h.marked, names) }

func lockedIn(vars map[string]any, names []string) error {
	for _, name := range names {
		if m := findMark(vars[name], isLocked); m != nil {
			return m.locked.pos.Errorf("%s is encrypted with ansible-vault, and is needed: %w", name, m.locked.cause)
		}
	}
	return nil
}

// Undecrypted describes each !vault value of a host that the password does not decrypt.
func (inv *Inventory) Undecrypted() []string {
	found := map[string]bool{}
	for _, h := range inv.hosts {
		findMark(h.marked, func(m *marked) bool {
			if isLocked(m) && inv.opts.Vault != nil {
				found[fmt.Sprintf("%s: whatever uses this value fails: %v", m.locked.pos, m.locked.cause)] = true
			}
			return false
		})
	}
	return slices.Sorted(maps.Keys(found))
}

// lockedFor returns an error if a formula uses a variable that cannot be decrypted.
func (f formula) lockedFor(vars map[string]any) error {
	if err := lockedIn(vars, f.Names()); err != nil {
		return f.pos.Errorf("%s cannot be worked out: %w", f.name, err)
	}
	return nil
}
