package site

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/text/plain"
	"bridge/inventory"
)

// An Unread is a variable that Ansible would have acted on, and that bridge does
// not. It never holds the value, which may be secret.
type Unread struct {
	Name, Place, Advice string
	Wrong               bool // the result would be wrong, and does not only risk being so
}

// ReportUnread gives one message for each piece of advice, however many hosts and
// variables it is about. It returns the first about a wrong result, and warns of doubtful ones.
func (m *Messages) ReportUnread(all []Unread) error {
	for _, wrong := range []bool{false, true} {
		names, places := map[string][]string{}, map[string][]string{}
		for _, u := range all {
			if u.Wrong == wrong {
				names[u.Advice], places[u.Advice] = append(names[u.Advice], u.Name), append(places[u.Advice], u.Place)
			}
		}
		for _, advice := range slices.Sorted(maps.Keys(names)) {
			problem := fmt.Errorf("%s, in %s, would have no effect: %s", some(names[advice]), some(places[advice]), advice)
			if wrong {
				return problem
			}
			m.Warn(problem.Error())
		}
	}
	return nil
}

func some(list []string) string {
	slices.Sort(list)
	return plain.Some(slices.Compact(list))
}

// CheckUnread refuses a play whose files cannot be read, or for which Ansible would
// have logged in elsewhere or counted failures differently. Engines check the rest.
func (g *Generation) CheckUnread(play MatchedPlay) error {
	if play.Ansible == nil && !play.Applies() {
		return nil
	}
	var unread []Unread
	scope := g.Scope(play)
	for _, h := range play.Matched {
		seen, err := scope.Host(h)
		if err != nil {
			return err
		}
		unread = append(unread, g.UnreadLogin(h, seen, play.VarsFolders())...)
		unread = append(unread, g.secretLogin(play, h)...)
	}
	_, err := g.StopsAtFailure(play)
	return cmp.Or(err, g.ReportUnread(unread))
}

// InSecrets is the advice for a variable that only secrets.dir sets.
const InSecrets = "a file of secrets.dir sets no variables; set them in the inventory, or if they are only data, move them under fqdn/ or group/ in that folder"

// SecretSettings returns those of some variables that a host's group_vars and host_vars in
// secrets.dir set, unless the play reads those files as variables too. The folder is
// Hiera's data, but it may have been Ansible's variables as well.
func (g *Generation) SecretSettings(play MatchedPlay, h *inventory.Host, names []string) (settings []inventory.Setting) {
	store, err := g.OpenSecrets()
	if err != nil {
		return nil // whoever needs the secrets reports it
	}
	files, _ := store.For(h)
	var seen []string
	for _, f := range files { // the one that wins comes first
		if !strings.HasPrefix(f.Name, "host_vars/") && !strings.HasPrefix(f.Name, "group_vars/") {
			continue
		}
		for _, p := range f.Root.Pairs {
			name := p.Key.Text
			if !slices.Contains(names, name) || slices.Contains(seen, name) {
				continue
			}
			seen = append(seen, name)
			if !g.readsAsVariables(play, f.Name) {
				settings = append(settings, inventory.Setting{File: filepath.Join(g.Secrets.Dir, f.Name), Name: name, Value: p.Value.Value()})
			}
		}
	}
	return settings
}

// readsAsVariables reports whether a file of secrets.dir is also among a play's variables.
func (g *Generation) readsAsVariables(play MatchedPlay, file string) bool {
	owners := g.Inventory.Sources
	if play.Ansible != nil {
		owners = append(slices.Clip(owners), play.Dir)
	}
	secrets, _ := os.Stat(g.Secrets.Dir)
	return !slices.Contains([]string{".age", ".eyaml", ".eyml"}, filepath.Ext(file)) && slices.ContainsFunc(owners, func(path string) bool {
		info, err := os.Stat(path)
		if err == nil && !info.IsDir() {
			info, _ = os.Stat(filepath.Dir(path))
		}
		return os.SameFile(secrets, info)
	})
}
