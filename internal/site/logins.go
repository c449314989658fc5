package site

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"

	"bridge/internal/remote/route"
	"bridge/inventory"
)

// A host has one login in every play, and the inventory gives it, since that is how
// a disabled machine is known under any name. So a login that is set elsewhere is
// worked out only to be compared with the inventory's.

// choosesMachine matches the variables of a login that can lead to another machine.
var choosesMachine = regexp.MustCompile(`host|port|jump|args|connection`)

// UnreadLogin returns the variables by which a copy of a host, which has those of
// some other place too, would be logged in to differently. They are Wrong if the
// login could reach another machine.
func (s *Site) UnreadLogin(h, other *inventory.Host, place string) (unread []Unread) {
	if h == other || h.Local {
		return nil
	}
	names := slices.DeleteFunc(slices.Clone(route.Variables), func(name string) bool {
		own, ownErr := h.Filled(name)
		theirs, err := other.Filled(name)
		return own == theirs && (err == nil || ownErr != nil)
	})
	if len(names) == 0 {
		return nil
	}
	older, olderErr := other.Filled("ansible_ssh_host")
	newer, newerErr := other.Filled("ansible_host")
	moved := *other
	moved.Address = cmp.Or(older, newer, h.Address)
	own, ownErr := s.Routes.Of(h)
	theirs, err := s.Routes.Of(&moved)
	unknown := ownErr == nil && cmp.Or(err, olderErr, newerErr, other.Locked(names...)) != nil
	if !unknown && reflect.DeepEqual(own, theirs) {
		return nil
	}
	elsewhere := own.Endpoint() != theirs.Endpoint() || cmp.Or(own.Gateway, own.Via()) != cmp.Or(theirs.Gateway, theirs.Via())
	for _, name := range names {
		wrong := (elsewhere || unknown) && choosesMachine.MatchString(name)
		unread = append(unread, Unread{name, place, "bridge takes a host's login only from the inventory; move it there", wrong})
	}
	return unread
}

// secretLogin is UnreadLogin for the variables in secrets.dir. Ansible may never have
// read that folder, or the inventory's value may have won, and then nothing is Wrong.
func (g *Generation) secretLogin(play MatchedPlay, h *inventory.Host) (unread []Unread) {
	for _, s := range g.SecretSettings(play, h, route.Variables) {
		for _, u := range g.UnreadLogin(h, h.Layered(nil, map[string]any{s.Name: s.Value}), s.File) {
			u.Advice, u.Wrong = InSecrets, u.Wrong && play.Ansible != nil && h.Vars[s.Name] == nil
			unread = append(unread, u)
		}
	}
	return unread
}
