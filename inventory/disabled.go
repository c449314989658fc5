package inventory

import (
	"cmp"
	"slices"
	"time"

	"bridge/inventory/internal/emergency"
)

// A Disabling says why a host must not be touched.
type Disabling struct {
	Group  string    `json:"group,omitempty"`  // the group that holds it; "" for the emergency file
	Source string    `json:"source"`           // the file and line
	Reason string    `json:"reason,omitempty"` // what Disable recorded, or the entry's comment
	By     string    `json:"by,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Formerly is the name under which a renamed host was disabled.
	Formerly string `json:"formerly,omitempty"`
	// SameAs is the disabled host that a login to this one would reach.
	SameAs string `json:"same_as,omitempty"`
}

// noting returns a copy with a remark after the reason.
func (d *Disabling) noting(remark string) *Disabling {
	noted := *d
	noted.Reason = remark
	if d.Reason != "" {
		noted.Reason = d.Reason + " (" + remark + ")"
	}
	return &noted
}

// String completes the sentence "the host is".
func (d *Disabling) String() string {
	text := "in the emergency file, " + d.Source
	if d.Group != "" {
		text = "in group " + d.Group + ", " + d.Source
	}
	if d.By != "" {
		text += ", by " + d.By + " since " + d.Since.Format(time.RFC3339)
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return text
}

func disablingOf(e emergency.Entry) *Disabling {
	stamp := e.Stamp()
	return &Disabling{Source: e.Pos.String(), Reason: stamp.Reason, By: stamp.By, Since: stamp.Since}
}

// Disabled returns why a host must not be touched, or "" if it may be. It
// looks at the emergency file on every call. After an error no host may be touched.
func (inv *Inventory) Disabled(h *Host) (reason string, err error) {
	d, err := inv.Disabling(h)
	if d == nil {
		return "", err
	}
	return d.String(), nil
}

// Disabling is Disabled with the details, or nil. Treat them as read-only.
func (inv *Inventory) Disabling(h *Host) (*Disabling, error) {
	listed, err := inv.emergencyHosts()
	if err != nil {
		return nil, err
	}
	return cmp.Or(listed[h.ID], inv.disabledByGroup(h)), nil
}

// Disablings is Disabling for every host, from one reading of the emergency
// file. It holds the disabled hosts, by ID.
func (inv *Inventory) Disablings() (map[string]*Disabling, error) {
	listed, err := inv.emergencyHosts()
	if err != nil {
		return nil, err
	}
	all := map[string]*Disabling{}
	for id, h := range inv.hosts {
		if d := cmp.Or(listed[id], inv.disabledByGroup(h)); d != nil {
			all[id] = d
		}
	}
	return all, nil
}

func (inv *Inventory) disabledByGroup(h *Host) *Disabling {
	i := slices.IndexFunc(h.Groups, emergency.Disables)
	if i < 0 {
		return nil
	}
	d := &Disabling{Group: h.Groups[i]}
	if inv.hosts[h.ID] != nil {
		for _, m := range inv.Memberships(h) {
			if m.Group == d.Group {
				d.Source = m.Source
			}
		}
	}
	return d
}
