package inventory

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"bridge/internal/textfile"
)

// A Disabling says why a host must not be touched.
type Disabling struct {
	Group  string    `json:"group,omitempty"`  // the group that holds it; "" for the emergency file
	Source string    `json:"source"`           // the file and line
	Reason string    `json:"reason,omitempty"` // what Disable recorded, or the entry's comment
	By     string    `json:"by,omitempty"`
	Since  time.Time `json:"since,omitzero"`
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

var stampSyntax = regexp.MustCompile(`^disabled (\S+) by (.+?): (.*)$`)

func (e entry) disabling() *Disabling {
	d := &Disabling{Source: e.pos.String(), Reason: e.comment}
	if m := stampSyntax.FindStringSubmatch(e.comment); m != nil {
		if since, err := time.Parse(time.RFC3339, m[1]); err == nil {
			d.Since, d.By, d.Reason = since, m[2], m[3]
		}
	}
	return d
}

// Disabled returns why a host must not be touched, or "" if it may be. It
// reads the emergency file on every call. After an error no host may be touched.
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
	i := slices.IndexFunc(h.Groups, disables)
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

// A reading is the emergency file at one moment.
type reading struct {
	text  []byte
	hosts map[string]*Disabling
	err   error
	final bool // hosts holds for as long as the file has this text
}

// settleTime is how long the emergency file must have been left alone before
// it can release a host.
var settleTime = time.Second

// emergencyHosts returns the hosts that the emergency file disables now.
//
// An editor may empty the file, or move it away, before it writes it again. So
// more disabled hosts are believed at once, but fewer only when the file has
// settled, and an empty file releases no host that has been seen in it.
func (inv *Inventory) emergencyHosts() (map[string]*Disabling, error) {
	if inv.opts.Emergency == "" {
		return nil, nil
	}
	text, err := textfile.Read(inv.opts.Emergency)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	last := inv.emergency
	if err == nil && last.final && bytes.Equal(text, last.text) {
		return last.hosts, nil
	}
	now := inv.readEmergency()
	doubtful := len(now.text) == 0 || releases(last.hosts, now.hosts)
	if now.err != nil {
		doubtful = last.hosts != nil && last.err == nil
	}
	settled := true
	if doubtful {
		modified := inv.emergencyModified()
		time.Sleep(min(settleTime, time.Until(modified.Add(settleTime))))
		first := now
		now = inv.readEmergency()
		settled = bytes.Equal(first.text, now.text) && modified.Equal(inv.emergencyModified())
	}
	if now.err != nil || !settled || len(now.text) == 0 {
		held := map[string]*Disabling{}
		maps.Copy(held, last.hosts)
		maps.Copy(held, now.hosts)
		now.hosts = held
	}
	now.final = settled && now.err == nil
	inv.emergency = now
	return now.hosts, now.err
}

func releases(before, after map[string]*Disabling) bool {
	for id := range before {
		if after[id] == nil {
			return true
		}
	}
	return false
}

func (inv *Inventory) emergencyModified() time.Time {
	if info, err := os.Stat(inv.opts.Emergency); err == nil {
		return info.ModTime()
	}
	return time.Now()
}

func (inv *Inventory) readEmergency() (r reading) {
	if r.text, r.err = textfile.Read(inv.opts.Emergency); r.err != nil {
		r.err = fmt.Errorf("cannot read the emergency file: %w; restore it, empty if no host is disabled", r.err)
	} else {
		r.hosts, r.err = inv.resolveEmergency(r.text, inv.opts.Warn)
	}
	return r
}

func (inv *Inventory) resolveEmergency(text []byte, warn func(string)) (map[string]*Disabling, error) {
	f, err := parseEmergency(inv.opts.Emergency, text)
	if err != nil {
		return nil, err
	}
	hosts := map[string]*Disabling{}
	var hinted hints
	for _, e := range f.entries {
		ids, err := inv.match(e, warn, &hinted)
		if err != nil {
			return nil, err
		}
		d := e.disabling()
		for _, id := range ids {
			hosts[id] = cmp.Or(hosts[id], d)
		}
	}
	return hosts, nil
}

// match returns the IDs of the hosts that an entry disables.
func (inv *Inventory) match(e entry, warn func(string), hinted *hints) ([]string, error) {
	if e.condition != nil {
		return e.condition.disabled(inv.rules, inv.hosts, warn)
	}
	selected, err := inv.rules.SelectGenerously(e.pattern)
	switch {
	case err != nil:
		return nil, e.pos.Errorf("%w", err)
	case e.kind == misplaced:
		for _, h := range inv.lookup(selected.Hosts) {
			if !inGroup(h, e.text) {
				return nil, e.pos.Errorf("[%s] is the header of an empty section, and disables nothing; remove the brackets", e.text)
			}
		}
		return nil, nil
	case e.kind == child && len(selected.Unmatched) > 0:
		return nil, undefinedGroup(e.pos, e.text, inv.rules.Groups())
	case e.kind != optional:
		for _, term := range selected.Unmatched {
			warn(fmt.Sprintf("%s: %s", e.pos, hinted.matchesNothing(term, inv.rules.Names)))
		}
	}
	return selected.Hosts, nil
}
