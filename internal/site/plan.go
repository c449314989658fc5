package site

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"bridge/groups"
	"bridge/inventory"
	"bridge/playbooks"
)

// A MatchedPlay is a playbook's play, with the hosts that it matches.
type MatchedPlay struct {
	playbooks.Play
	Kind    string            // names its engine
	Matched []*inventory.Host // disabled ones included, and before any limit
	Dir     string            // its playbook's folder
	// Namesakes counts the earlier plays of its playbook that have its name.
	Namesakes int
}

// VarsFolders names, for a message, the folders of variables beside the play's playbook.
func (p MatchedPlay) VarsFolders() string { return p.Dir + "/{group,host}_vars" }

// OnBastion reports whether the play is for localhost alone. A limit never
// removes such a play.
func (p MatchedPlay) OnBastion() bool { return len(p.Matched) == 1 && p.Matched[0].Local }

// IncludesBastion reports whether localhost is among the play's hosts.
func (p MatchedPlay) IncludesBastion() bool {
	return slices.ContainsFunc(p.Matched, func(h *inventory.Host) bool { return h.Local })
}

// IsCommand reports whether the play runs a shell command.
func (p MatchedPlay) IsCommand() bool {
	_, runs := p.Action.(*playbooks.Run)
	return runs
}

// IsLocalCommand reports whether the play only runs a command on the bastion,
// and so needs nothing else of the site.
func (p MatchedPlay) IsLocalCommand() bool { return p.IsCommand() && p.OnBastion() }

// Plan returns the plays of a playbook, each with its hosts.
func (g *Generation) Plan(book Playbook) ([]MatchedPlay, error) {
	plays, err := g.plays(book)
	if err != nil {
		return nil, err
	}
	if book.kind != "" { // an operator typed its pattern, so a host may go by its short name
		plays = slices.Clone(plays)
		if plays[0].Hosts, err = g.Fleet.Spell(plays[0].Hosts); err != nil {
			return nil, err
		}
	}
	var taken map[string]bool // the hosts that an earlier play applies an engine to; nil unless a play has remaining: true
	if slices.ContainsFunc(plays, func(p playbooks.Play) bool { return p.Remaining }) {
		taken = map[string]bool{}
		// Every configured playbook comes before one that is not configured.
		configured, _ := ConfiguredPlaybooks(g.Config)
		for _, earlier := range configured {
			if earlier.File == book.File {
				break
			}
			plays, err := g.plays(earlier)
			if err == nil {
				_, err = g.match(plays, earlier, taken)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return g.match(plays, book, taken)
}

// plays returns a playbook's plays as the generation first read them. The list is read-only.
func (g *Generation) plays(book Playbook) ([]playbooks.Play, error) {
	if book.File == "" {
		return book.plays, nil
	}
	return Part(g.Live(), "playbook "+book.File, book.Plays)
}

func (g *Generation) match(plays []playbooks.Play, book Playbook, taken map[string]bool) ([]MatchedPlay, error) {
	planned, names := make([]MatchedPlay, len(plays)), map[string]int{}
	for i, play := range plays {
		hosts, err := g.selectHosts(g.Fleet, play.Hosts)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", play.Source, err)
		}
		if play.Remaining {
			hosts = slices.DeleteFunc(hosts, func(h *inventory.Host) bool { return taken[h.ID] })
		}
		if taken != nil && play.Applies() {
			maps.Copy(taken, IDSet(hosts))
		}
		planned[i] = MatchedPlay{play, cmp.Or(book.kind, play.Kind()), hosts, filepath.Dir(book.File), names[play.Name]}
		names[play.Name]++
	}
	return planned, nil
}

// selectHosts returns the hosts of a play's pattern. Under --include-disabled it ignores
// the :!disabled of plays written for Ansible. That would keep the host from its own
// play, and hand it to a play with remaining: true.
func (g *Generation) selectHosts(fleet *inventory.Inventory, pattern string) ([]*inventory.Host, error) {
	parsed, err := groups.ParsePattern(pattern)
	if err == nil && g.opts.IncludeDisabled {
		pattern = parsed.WithoutExclusions("disabled", "emergency").String()
	}
	return fleet.Select(pattern)
}

// ConfiguredPlays returns the plays of those configured playbooks that can be read.
func (g *Generation) ConfiguredPlays() []MatchedPlay {
	all, _ := Part(g, "configured plays", func() (all []MatchedPlay, _ error) {
		books, _ := ConfiguredPlaybooks(g.Config)
		for _, book := range books {
			plays, _ := g.Plan(book) // whoever runs or checks the book reports its faults
			all = append(all, plays...)
		}
		return all, nil
	})
	return all
}
