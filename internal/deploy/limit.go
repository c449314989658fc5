package deploy

import (
	"fmt"
	"slices"
	"strings"

	"bridge/internal/remote/route"
	"bridge/internal/site"
	"bridge/inventory"
)

// chooser returns the test that a host must pass for the request to be for it.
func (r *run) chooser() (_ func(*inventory.Host) bool, err error) {
	var limited, only map[string]bool
	if r.Limit != "" && r.broken == nil { // on a broken site only localhost runs
		limited, err = r.gen.Limited(r.Limit)
	}
	if r.Only != nil {
		only = r.Only.resolve(r.gen, r.Playbooks)
	}
	return func(h *inventory.Host) bool { return (r.Limit == "" || limited[h.ID]) && (r.Only == nil || only[h.ID]) }, err
}

// targets returns the hosts of a play that the request runs it on.
func (r *run) targets(play site.MatchedPlay, chosen func(*inventory.Host) bool) []*inventory.Host {
	return slices.DeleteFunc(slices.Clone(play.Matched), func(h *inventory.Host) bool {
		if play.OnBastion() {
			return !play.ReadOnly && (r.Kind.targeted() || r.Kind == Facts && !chosen(h))
		}
		return !chosen(h)
	})
}

// disabled is the inventory's answer, unless the request overrides it.
func (r *run) disabled(h *inventory.Host) (string, error) {
	reason, err := r.gen.Fleet.Disabled(h)
	if r.overridden[h.ID] {
		reason = ""
	}
	return reason, err
}

// disabledFor is disabled for one play. A disable of the bastion under its own name
// also stops the plays that would configure it as localhost. Commands on localhost
// go on, since they update the site.
func (r *run) disabledFor(play site.MatchedPlay) func(*inventory.Host) (string, error) {
	return func(h *inventory.Host) (string, error) {
		reason, err := r.disabled(h)
		if !h.Local || play.IsCommand() || reason != "" || err != nil {
			return reason, err
		}
		for _, other := range r.gen.Fleet.Hosts() {
			if !route.IsBastionByName(other) {
				continue
			}
			reason, err = r.disabled(other)
			if reason != "" || err != nil {
				return fmt.Sprintf("as %s, which is %s", other.ID, reason), err
			}
		}
		return "", nil
	}
}

// checkLimit refuses a limit that would not do what the operator means.
func (r *run) checkLimit(plays []site.MatchedPlay) error {
	if r.Limit == "" {
		if r.IncludeDisabled {
			return fmt.Errorf("--include-disabled needs the hosts' names; add --limit NAME,NAME")
		}
		return nil
	}
	chosen, err := r.chooser()
	if err != nil {
		return err
	}
	if r.IncludeDisabled {
		if r.overridden, err = r.named(); err != nil {
			return err
		}
	}
	if !r.Kind.targeted() {
		return nil
	}
	problem := fmt.Errorf("no play runs on %s; bridge explain HOST shows a host's plays", r.Limit)
	for _, play := range plays {
		for _, h := range r.targets(play, chosen) {
			if !chosen(h) {
				continue
			}
			reason, err := r.disabled(h)
			if reason == "" {
				return err
			}
			problem = fmt.Errorf("every host of %q is disabled (%s is %s); enable it, or name it with --include-disabled", r.Limit, h.ID, reason)
		}
	}
	return problem
}

// named returns the hosts of a limit that is a list of host names.
func (r *run) named() (map[string]bool, error) {
	named := map[string]bool{}
	limit, err := r.gen.Fleet.Spell(r.Limit)
	if err != nil {
		return nil, err
	}
	separators := ","
	if !strings.Contains(limit, ",") && r.gen.Fleet.Host(limit) == nil {
		separators = ": "
	}
	for _, name := range strings.FieldsFunc(limit, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
		name = strings.TrimSpace(name)
		if r.gen.Fleet.Host(name) == nil {
			return nil, fmt.Errorf("--include-disabled needs literal host names, and %q is not one; list each host as bridge hosts --all prints it", name)
		}
		named[name] = true
	}
	for name := range named {
		d, _ := r.gen.Fleet.Disabling(r.gen.Fleet.Host(name))
		if d != nil && d.SameAs != "" && !named[d.SameAs] {
			return nil, fmt.Errorf("a login to %s would reach %s, which is disabled; correct its ansible_host, or name both", name, d.SameAs)
		}
	}
	return named, nil
}
