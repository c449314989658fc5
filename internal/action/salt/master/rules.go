package master

import (
	"slices"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/text/pyregex"
)

// Grants reports whether a setting such as mine_get or peer_run lets a minion use a
// function. Those settings map a regex for minions to a list of regexes for functions.
func (m Config) Grants(setting, minion, function string) bool {
	return slices.ContainsFunc(m.GrantsOf(setting, minion), func(expr any) bool { return matchesStart(function, pydata.Text(expr)) })
}

// GrantsOf returns all that such a setting lists for a minion.
func (m Config) GrantsOf(setting, minion string) (grants []any) {
	for minions, listed := range m.Settings.Child(setting).All {
		if list, _ := listed.([]any); matchesStart(minion, pydata.KeyText(minions)) {
			grants = append(grants, list...)
		}
	}
	return grants
}

// HasReactor reports whether the master would have reacted to an event.
func (m Config) HasReactor(tag string) bool {
	reactors, _ := m.Settings.Get("reactor").([]any)
	for _, reactor := range reactors {
		tags, _ := reactor.(*pydata.Map)
		if slices.ContainsFunc(tags.Keys(), func(glob string) bool { return matchesStart(tag, pyregex.FromGlob(glob)) }) {
			return true
		}
	}
	return false
}

// matchesStart is Python's re.match. An invalid regex matches nothing.
func matchesStart(name, expr string) bool {
	regex, err := pyregex.Compile(expr, pyregex.Options{Anchored: true})
	if err != nil {
		return false
	}
	matches, _ := regex.MatchString(name)
	return matches
}
