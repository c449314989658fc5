package site

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/ansible/ansiblecfg"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// What is said of variables in each place that bridge does not read them from.
const (
	besidePlaybook = "bridge does not read group_vars and host_vars beside a playbook; move them into the inventory's folder, " +
		"or make an empty file beside the playbook and list it last in inventory.sources"
	inSecrets = "a file of secrets.dir sets no variables; set them in the inventory, or if they are only data, move them under fqdn/ or group/ in that folder"
	inRole    = "bridge does not read the role's files; move the variables into the play's role entry or the inventory's group_vars"
)

// CheckUnread looks for what Ansible would have read for a play, and bridge does
// not. It returns an error if the result would be wrong, and warns if it might be.
func (g *Generation) CheckUnread(play MatchedPlay) error {
	if play.Ansible == nil && !play.Applies() {
		return nil
	}
	u := &unread{Generation: cmp.Or(g.live, g), play: play, losses: map[loss]*lost{}}
	if err := u.find(); err != nil {
		return err
	}
	var problems []error
	for _, l := range slices.SortedFunc(maps.Keys(u.losses), func(a, b loss) int { return strings.Compare(a.advice, b.advice) }) {
		text := fmt.Sprintf("%s, in %s, would have no effect: %s", some(u.losses[l].names), some(u.losses[l].files), l.advice)
		if l.weight == wrong {
			problems = append(problems, errors.New(text))
		} else {
			g.Warn(text)
		}
	}
	return cmp.Or(problems...)
}

func some(set map[string]bool) string { return plain.Some(slices.Sorted(maps.Keys(set))) }

// An unread is the search of one play.
type unread struct {
	*Generation
	play   MatchedPlay
	losses map[loss]*lost
}

// A loss is one message, however many hosts it is about. It never holds a value.
type loss struct {
	weight weight
	advice string
}

type lost struct{ names, files map[string]bool }

func (u *unread) note(s inventory.Setting, w weight, advice string) {
	if w == harmless {
		return
	}
	l := loss{w, advice}
	if u.losses[l] == nil {
		u.losses[l] = &lost{map[string]bool{}, map[string]bool{}}
	}
	u.losses[l].names[s.Name], u.losses[l].files[s.File] = true, true
}

func (u *unread) find() error {
	role, err := u.readRole()
	if err := cmp.Or(err, u.checkConfigs()); err != nil {
		return err
	}
	common, shared := countedIn(u.play), map[string]bool{}
	secretsAreInventory := slices.ContainsFunc(u.Inventory.Sources, func(source string) bool { return isFolderOf(u.Secrets.Dir, source) })
	for _, h := range u.play.Matched {
		c := common.on(h)
		beside, err := u.beside(h)
		if err != nil {
			return err
		}
		for _, s := range beside {
			u.note(s, c.weigh(h, s), besidePlaybook)
		}
		own, secret := role.settings(h), u.secretSettings(h, c, secretsAreInventory)
		for _, s := range own {
			u.note(s, c.weigh(h, s), inRole)
		}
		for _, s := range secret {
			u.note(s, u.weighSecret(h, s, c), inSecrets)
		}
		u.checkSwitches(h, slices.Concat(beside, secret, own))
		if c.used["hostvars"] {
			maps.Copy(shared, c.used)
		}
	}
	return u.findInHostvars(counted{used: shared})
}

// checkConfigs refuses a play whose failures count differently under the two files that Ansible may have read.
func (u *unread) checkConfigs() error {
	if u.play.Ansible == nil {
		return nil
	}
	configs, strategy := ansiblecfg.Find(u.Dir(), u.play.Dir), u.play.Ansible.Strategy
	if len(configs) > 1 && configs[0].StopsAtFailure(strategy) != configs[1].StopsAtFailure(strategy) {
		return fmt.Errorf("%s and %s differ in any_errors_fatal or strategy, and Ansible read the one where it was started; "+
			"make them agree, or remove one", configs[0].File, configs[1].File)
	}
	return nil
}

// findInHostvars looks at the variables that the play may take from any host.
func (u *unread) findInHostvars(c counted) error {
	if len(c.used) == 0 {
		return nil
	}
	for _, h := range append(u.Fleet.Hosts(), u.Fleet.Host(inventory.Localhost)) {
		beside, err := u.beside(h)
		if err != nil {
			return err
		}
		for _, s := range beside {
			u.note(s, c.weigh(h, s), besidePlaybook)
		}
	}
	return nil
}

// beside returns what the folder of an Ansible play's playbook would change for a host.
func (u *unread) beside(h *inventory.Host) ([]inventory.Setting, error) {
	if u.play.Ansible == nil {
		return nil, nil
	}
	overlay, err := Part(u.Generation, "variables in "+u.play.Dir, func() (*inventory.Overlay, error) { return u.Fleet.Overlay(u.play.Dir) })
	if err != nil {
		return nil, err
	}
	return overlay.Changes(h)
}

// secretSettings returns those of a host's secrets that are named as a variable
// that counts, and that are in a file of group_vars or host_vars which the inventory does not read.
func (u *unread) secretSettings(h *inventory.Host, c counted, areInventory bool) (settings []inventory.Setting) {
	store, err := u.OpenSecrets()
	if err != nil {
		return nil // whoever needs the secrets reports it
	}
	files, _ := store.For(h)
	seen := map[string]bool{}
	for _, f := range files {
		if !strings.HasPrefix(f.Name, "host_vars/") && !strings.HasPrefix(f.Name, "group_vars/") {
			continue
		}
		isRead := areInventory && !slices.Contains([]string{".age", ".eyaml", ".eyml"}, filepath.Ext(f.Name))
		for _, p := range f.Root.Pairs {
			name := p.Key.Text
			if seen[name] || !c.has(name) && switches[name] == nil {
				continue
			}
			seen[name] = true
			if !isRead {
				settings = append(settings, inventory.Setting{File: filepath.Join(u.Secrets.Dir, f.Name), Name: name, Value: p.Value.Value()})
			}
		}
	}
	return settings
}

// weighSecret allows for a folder that was only Hiera's, and for an inventory
// whose value won. Only a lost dry run is too grave for that.
func (u *unread) weighSecret(h *inventory.Host, s inventory.Setting, c counted) weight {
	unsure := u.play.Ansible == nil || isCommonName(s.Name) || h.Vars[s.Name] != nil
	if unsure && (s.Name != "puppet_noop" || spelling(s.Value) == "false") {
		return min(c.weigh(h, s), doubtful)
	}
	return c.weigh(h, s)
}

// isFolderOf reports whether dir is where an inventory source has its group_vars and host_vars.
func isFolderOf(dir, source string) bool {
	info, err := os.Stat(source)
	if err == nil && !info.IsDir() {
		source = filepath.Dir(source)
	}
	return isSameFile(dir, source)
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
