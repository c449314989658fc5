package puppet

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/code/bundle"
	"bridge/internal/remote"
	"bridge/internal/system/memo"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
	"bridge/internal/yaml11"
)

// privacy knows which files of an environment only some hosts may have. All paths
// are in the shipped tree.
type privacy struct {
	*environment
	levels    []*privateLevel
	untracked map[string]bundle.Sign
	divisions memo.Map[string, *division] // for each set of decided levels
}

// A division is a tree that many hosts get, with a symlink in place of each private file.
type division struct {
	tree    *bundle.Snapshot
	private map[string]bool // by paths with no symlink in them
}

func (e *environment) readPrivacy(warn func(string)) (_ *privacy, err error) {
	if err := e.checkHierarchy(); err != nil {
		return nil, err
	}
	p := &privacy{environment: e}
	for _, l := range append(e.globalLevelsInTree(), e.levels(true)...) {
		for _, file := range l.paths {
			l.paths = []string{file}
			p.levels = append(p.levels, e.privateLevel(l))
		}
	}
	p.untracked, err = e.readUntracked(warn)
	return p, err
}

// checkHierarchy refuses a hiera.yaml that does not say whose files are whose. Puppet would refuse it
// too, but by then each host would have them all.
func (e *environment) checkHierarchy() error {
	const file = "code/hiera.yaml"
	text, err := fs.ReadFile(e.tree, file)
	if err != nil || e.master != nil {
		return nil //nolint:nilerr // an environment need not have one
	}
	config, err := yaml11.Parse(e.onBastion(file), text)
	if err != nil || config.Get(":hierarchy").Kind != yaml11.Null || config.Get(":backends").Kind != yaml11.Null {
		return err // Puppet ignores version 3 here
	}
	known := []string{"version", "defaults", "datadir", "hierarchy", "plan_hierarchy"}
	for _, p := range config.Pairs {
		if !slices.Contains(known, p.Key.Text) {
			return p.Key.Errorf("Hiera has no key %q; %s", p.Key.Text, suggest.Or(p.Key.Text, known, "remove it"))
		}
	}
	if version := config.Get("version").Text; version != "4" && version != "5" {
		return fmt.Errorf("%s does not say version: 5; add that, or remove the file if it is empty", e.onBastion(file))
	}
	return nil
}

// readUntracked returns the files that git does not track and that look private, apart from those that are code.
func (e *environment) readUntracked(warn func(string)) (map[string]bundle.Sign, error) {
	suspects, err := e.snapshot.Suspects()
	generated := e.generated()
	var served, keys []string
	for _, module := range e.modules() {
		served = append(served, e.snapshot.Follow(module+"/files").Path)
	}
	maps.DeleteFunc(suspects, func(name string, sign bundle.Sign) bool {
		if sign == bundle.HoldsKey && isUnder(name, served) {
			keys = append(keys, e.onBastion(name))
		}
		return isUnder(name, served) || sign == bundle.Ignored && isUnder(name, generated)
	})
	if len(keys) > 0 && e.master == nil {
		warn(fmt.Sprintf("every host receives the private key in %s, which git ignores or does not track; move it out of the module, or commit it if it is no secret", plain.Some(unique(keys))))
	}
	return suspects, err
}

// generated returns the folders in which r10k and puppet generate write what git ignores.
func (e *environment) generated() []string {
	folders := append([]string{"code/.resource_types"}, e.moduleFolders...)
	for _, module := range e.modules() {
		folders = append(folders, e.snapshot.Follow(module).Path)
	}
	return folders
}

// codeOnHost matches the ways in which a global hiera.yaml can name a host's copy of the code.
var codeOnHost = regexp.MustCompile(`^(` + remote.CodeRoot + `/\w+/tree/code|%\{(::)?settings::environmentpath\}/[^/]+)(/|$)`)

// globalLevelsInTree returns those levels of puppet.hiera_config that read the code.
func (e *environment) globalLevelsInTree() (levels []level) {
	for _, l := range readHierarchy(e.HieraConfig, e.hieraConfig, "") {
		if codeOnHost.MatchString(l.datadir) {
			l.root, l.datadir = "code", codeOnHost.ReplaceAllString(l.datadir, "./")
			levels = append(levels, l)
		}
	}
	return levels
}

func isUnder(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
}

// decided returns the levels for which the bastion knows any of a host's variables.
func (p *privacy) decided(variable scope) []*privateLevel {
	return slices.DeleteFunc(slices.Clone(p.levels), func(l *privateLevel) bool { return !l.decides(variable) })
}

// divide returns the division for a host. fleet returns the scopes of all hosts.
func (p *privacy) divide(variable scope, fleet func() []scope) (*division, error) {
	decided := p.decided(variable)
	var key []byte
	for _, l := range decided {
		key = fmt.Appendf(key, "%p", l)
	}
	return p.divisions.Get(string(key), func() (_ *division, err error) {
		d := &division{tree: p.snapshot, private: p.privateFiles(decided, fleet)}
		links := map[string]string{}
		for name := range d.private {
			links[name] = linkToJob(name)
		}
		if len(links) > 0 {
			d.tree, err = p.snapshot.Derive([]string{"."}, links)
		}
		return d, err
	})
}

// privateFiles returns the files that only some hosts may have. They are the files of the decided levels,
// unless another level gives them to every host, and the suspect files that git does not track.
func (p *privacy) privateFiles(decided []*privateLevel, fleet func() []scope) map[string]bool {
	private, everyones := map[string]bool{}, map[string]bool{}
	for _, l := range decided {
		p.mark(private, slices.Concat(l.files(), l.beside()))
	}
	for _, l := range p.levels {
		if len(private) > 0 && !slices.Contains(decided, l) {
			p.mark(everyones, l.rightfulReach(knowsNothing, decided, fleet))
		}
	}
	maps.DeleteFunc(private, func(name string, _ bool) bool { return everyones[name] })
	for name := range p.untracked {
		private[name] = true
	}
	return private
}

func (p *privacy) mark(set map[string]bool, names []string) {
	for _, name := range names {
		set[p.snapshot.Follow(name).Path] = true
	}
}

// reached returns the files that a host may read through the levels that the bastion decides.
func (p *privacy) reached(variable scope, fleet func() []scope) (names []string) {
	decided := p.decided(variable)
	for _, l := range decided {
		names = append(names, l.rightfulReach(variable, decided, fleet)...)
	}
	return names
}

// giving returns the decided levels that have a file for a host.
func (p *privacy) giving(variable scope) []*privateLevel {
	return slices.DeleteFunc(p.decided(variable), func(l *privateLevel) bool { return len(l.reachAll(variable)) == 0 })
}

// own returns a host's private files, as secrets of its job. A file that git does not track is
// included only if trusted values show for certain that the host reads it.
func (p *privacy) own(d *division, given, trusted scope, fleet func() []scope) ([]remote.File, error) {
	if len(d.private) == 0 {
		return nil, nil
	}
	own, certain := map[string]bool{}, map[string]bool{}
	p.mark(own, p.reached(given, fleet))
	if len(p.untracked) > 0 {
		for _, l := range p.levels {
			names, _ := l.reach(l.files(), trusted)
			p.mark(certain, names)
		}
	}
	maps.DeleteFunc(own, func(name string, _ bool) bool { return p.untracked[name] != "" })
	maps.Copy(own, certain)
	var files []remote.File
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if d.private[name] {
			data, err := fs.ReadFile(p.tree, name)
			if err != nil {
				return nil, err
			}
			files = append(files, remote.File{Name: path.Join(sentWithJob, name), Data: data})
		}
	}
	return files, nil
}

// whyWithheld explains to a host's operator that its compile has looked for a file that it was not sent.
func (p *privacy) whyWithheld(name string) error {
	const orBastion = "or set puppet.compile: bastion in bridge.yaml"
	start := "its compile looks for " + p.onBastion(name)
	if sign := p.untracked[name]; sign != "" {
		return fmt.Errorf("%s, which is kept from hosts because it %s; commit it to the control repository if it is no secret, move it to secrets.dir, %s", start, sign, orBastion)
	}
	return fmt.Errorf("%s, which by the inventory is for other hosts; choose it only by what the inventory says of this one, move what all hosts need to a common file, %s", start, orBastion)
}
