package puppet

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/internal/bundle"
	"bridge/internal/remote"
)

// privacy knows which files of an environment only some hosts may have. All paths
// are in the shipped tree.
type privacy struct {
	*environment
	levels    []privateLevel
	untracked map[string]bundle.Sign
	divisions sync.Map // by which levels the bastion can decide, a function that returns a *division
}

type privateLevel struct {
	level
	names  []string        // its variables
	files  func() []string // all that it reads for any host
	beside func() []string // its neighbours
}

// A division is a tree that many hosts get, with a symlink in place of each private file.
type division struct {
	tree    *bundle.Snapshot
	private map[string]bool // by paths with no symlink in them
}

func (e *environment) readPrivacy() (*privacy, error) {
	suspects, err := e.snapshot.Suspects()
	// r10k and puppet generate write what git ignores, and that is code.
	generated := append([]string{"code/.resource_types"}, e.moduleFolders...)
	for _, module := range e.modules() {
		generated = append(generated, e.snapshot.Follow(module).Path)
	}
	maps.DeleteFunc(suspects, func(name string, sign bundle.Sign) bool { return sign == bundle.Ignored && isUnder(name, generated) })
	p := &privacy{environment: e, untracked: suspects}
	for _, l := range append(e.globalLevelsInTree(), e.levels(true)...) {
		// A level whose datadir is the whole repository reads neither its modules nor its config.
		isCode := func(name string) bool {
			return name == l.root+"/hiera.yaml" || l.root == "code" && isUnder(name, e.moduleFolders) && !isUnder(within(l.root, l.datadir)+"/", e.moduleFolders)
		}
		p.levels = append(p.levels, privateLevel{
			level: l, names: l.variables(),
			files:  sync.OnceValue(func() []string { return slices.DeleteFunc(l.files(e.tree), isCode) }),
			beside: func() []string { return slices.DeleteFunc(l.neighbours(e.tree), isCode) },
		})
	}
	return p, err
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

// neighbours returns the files that lie among a level's own, such as their backups: all those in a folder that
// the level has within its datadir, and those in the datadir itself whose names hold its extension.
func (l *level) neighbours(tree fs.FS) (found []string) {
	for _, pattern := range l.expand(knowsNothing) {
		folder := fixedFolder(pattern)
		if !strings.Contains(pattern, wildcard) || !strings.HasPrefix(folder, l.root+"/") {
			continue
		}
		walkFiles(tree, folder, 0, func(name string) {
			if folder != within(l.root, l.datadir) || path.Dir(name) == folder && strings.Contains(name[len(folder):], path.Ext(pattern)) {
				found = append(found, name)
			}
		})
	}
	return found
}

func isUnder(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
}

// decides reports whether the bastion knows any of the variables that choose a level's files.
func (l *privateLevel) decides(variable scope) bool {
	return slices.ContainsFunc(l.names, func(name string) bool {
		_, known := variable(name)
		return known && len(segments(name)) > 0
	})
}

// divide returns the division for a host. others returns the scopes of the whole fleet.
func (p *privacy) divide(variable scope, others func() []scope) (*division, error) {
	decided := make([]bool, len(p.levels))
	for i := range p.levels {
		decided[i] = p.levels[i].decides(variable)
	}
	found, _ := p.divisions.LoadOrStore(fmt.Sprint(decided), sync.OnceValues(func() (_ *division, err error) {
		d := &division{tree: p.snapshot, private: p.privateFiles(decided, others)}
		links := map[string]string{}
		for name := range d.private {
			links[name] = linkToJob(name)
		}
		if len(links) > 0 {
			d.tree, err = p.snapshot.Derive([]string{"."}, links)
		}
		return d, err
	}))
	return found.(func() (*division, error))()
}

// privateFiles returns the files of the levels that the bastion decides, and those that git does not
// track. A file that another level may give to any host is private only if it is some host's own.
func (p *privacy) privateFiles(decided []bool, others func() []scope) map[string]bool {
	private, everyones, anyones := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, l := range p.levels {
		if decided[i] {
			p.mark(private, slices.Concat(l.files(), l.beside()))
		}
	}
	for i, l := range p.levels {
		if !decided[i] && len(private) > 0 {
			certain, possible := l.reach(l.files(), knowsNothing)
			p.mark(everyones, certain)
			p.mark(anyones, possible)
		}
	}
	maps.DeleteFunc(private, func(name string, _ bool) bool { return everyones[name] })
	if slices.ContainsFunc(slices.Collect(maps.Keys(anyones)), func(name string) bool { return private[name] }) {
		owned := map[string]bool{}
		for _, other := range others() {
			p.mark(owned, p.reached(other))
		}
		maps.DeleteFunc(private, func(name string, _ bool) bool { return anyones[name] && !owned[name] })
	}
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
func (p *privacy) reached(variable scope) (names []string) {
	for _, l := range p.levels {
		if l.decides(variable) {
			certain, possible := l.reach(l.files(), variable)
			names = slices.Concat(names, certain, possible)
		}
	}
	return names
}

// own returns a host's private files, as secrets of its job. One that git does not track must
// be the host's for certain, and by what the site trusts.
func (p *privacy) own(d *division, given, trusted scope) ([]remote.File, error) {
	if len(d.private) == 0 {
		return nil, nil
	}
	own, certain := map[string]bool{}, map[string]bool{}
	p.mark(own, p.reached(given))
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
		return fmt.Errorf("%s, which is kept from hosts because it %s and is not committed; commit it if it is no secret, move it to secrets.dir, %s", start, sign, orBastion)
	}
	return fmt.Errorf("%s, which by the inventory is for other hosts; choose it only by what the inventory says of this one, move what all hosts need to a common file, %s", start, orBastion)
}
