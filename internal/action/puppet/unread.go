package puppet

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/puppet/role"
	"bridge/internal/ansible/template"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/inventory"
)

// checkUnread refuses a play whose result would be wrong because bridge leaves some of
// Ansible's work undone or some variable unread. It warns if the result might be.
func checkUnread(play *action.BoundPlay) error {
	g := play.Generation
	if _, err := role.Read(g, play.MatchedPlay); err != nil {
		return err
	}
	a := describePlay(Engine{}, play)
	var unread []site.Unread
	for _, h := range play.Matched {
		unread = append(unread, a.unreadSecrets(h)...)
		if a.Play.IsRole {
			unread = append(unread, a.role.Unread(g, play.MatchedPlay, h)...)
		}
	}
	return g.ReportUnread(unread)
}

// unreadSecrets tries each variable that secrets.dir would give a host, and returns those
// that change its run. The folder may have been only Hiera's, or the inventory's value may
// have won. So few of them count as wrong, but a lost dry run always does.
func (a *Action) unreadSecrets(h *inventory.Host) (unread []site.Unread) {
	for _, s := range a.gen.SecretSettings(a.play.MatchedPlay, h, a.variablesOf(h)) {
		tried := *a
		tried.Scope = a.unlayered.With(nil, map[string]any{s.Name: s.Value}).With(a.role.Defaults, a.role.Vars)
		before, after := a.effectsOn(h), tried.effectsOn(h)
		if reflect.DeepEqual(before, after) {
			continue
		}
		wasRead := a.Play.IsRole && strings.HasPrefix(s.Name, "puppet_") && h.Vars[s.Name] == nil
		wrong := s.Name == "puppet_noop" && !before.noop || wasRead && s.Name != "puppet_timeout" && s.Name != "puppet_debug"
		unread = append(unread, site.Unread{Name: s.Name, Place: s.File, Advice: site.InSecrets, Wrong: wrong})
	}
	return unread
}

// variablesOf returns the names of the variables that can change a host's run. Without
// the role, a key of secrets.dir with a name as common as manifest is taken to be data.
func (a *Action) variablesOf(h *inventory.Host) []string {
	names := slices.Clone(config.PuppetVariables)
	if !a.Play.IsRole {
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "puppet_") })
	}
	seen, _ := a.Scope.Host(h)
	names = append(names, template.Names(a.Play.Facts)...)
	for i := 0; i < len(names); i++ {
		for _, used := range template.Names(seen.Vars[names[i]]) {
			if !slices.Contains(names, used) {
				names = append(names, used)
			}
		}
	}
	return names
}

// effects are all that variables decide about a host's run.
type effects struct {
	options
	facts                map[string]any
	badOptions, badFacts bool
}

func (a *Action) effectsOn(h *inventory.Host) effects {
	o, optionsErr := a.optionsOf(h)
	facts, factsErr := a.factsOf(h)
	o.environment = cmp.Or(o.environment, defaultEnvironment)
	return effects{o, facts, optionsErr != nil, factsErr != nil}
}
