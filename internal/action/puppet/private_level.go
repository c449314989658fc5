package puppet

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
)

// A privateLevel is one path of a level.
type privateLevel struct {
	level
	names   []string        // its variables
	literal int             // how much of the path is written out
	files   func() []string // all that it reads for any host
	beside  func() []string // its neighbours

	once  sync.Once
	owned map[string]bool // the files that it gives to the hosts of the inventory
}

func (e *environment) privateLevel(l level) *privateLevel {
	// A level whose datadir is the whole repository reads neither its modules nor its config.
	isCode := func(name string) bool {
		return name == l.root+"/hiera.yaml" || l.root == "code" && isUnder(name, e.moduleFolders) && !isUnder(within(l.root, l.datadir)+"/", e.moduleFolders)
	}
	return &privateLevel{
		level: l, names: l.variables(), literal: len(strings.NewReplacer(wildcard, "", "*", "").Replace(l.expand(knowsNothing)[0])),
		files:  sync.OnceValue(func() []string { return slices.DeleteFunc(l.files(e.tree), isCode) }),
		beside: func() []string { return slices.DeleteFunc(l.neighbours(e.tree), isCode) },
	}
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

// decides reports whether the bastion knows any of the variables that choose a level's files.
func (l *privateLevel) decides(variable scope) bool {
	return slices.ContainsFunc(l.names, func(name string) bool {
		_, known := variable(name)
		return known && len(segments(name)) > 0
	})
}

// isOwned reports whether the level gives a file to some host of the fleet.
func (l *privateLevel) isOwned(name string, fleet func() []scope) bool {
	l.once.Do(func() {
		l.owned = map[string]bool{}
		for _, variable := range fleet() {
			if l.decides(variable) {
				for _, file := range l.reachAll(variable) {
					l.owned[file] = true
				}
			}
		}
	})
	return l.owned[name]
}

func (l *privateLevel) gives(name string, variable scope) bool {
	certain, possible := l.reach([]string{name}, variable)
	return l.decides(variable) && len(certain)+len(possible) > 0
}

func (l *privateLevel) reachAll(variable scope) []string {
	certain, possible := l.reach(l.files(), variable)
	return slices.Concat(certain, possible)
}

// rightfulReach returns the files that a level reaches for a host. Of those that it only might read, it leaves
// out any to which a decided level has a better claim. That level's claim is better if more of its path
// is written out, or if it gives the file to some host and not to this one.
func (l *privateLevel) rightfulReach(variable scope, decided []*privateLevel, fleet func() []scope) []string {
	certain, possible := l.reach(l.files(), variable)
	return append(certain, slices.DeleteFunc(possible, func(name string) bool {
		return slices.ContainsFunc(decided, func(rival *privateLevel) bool {
			_, has := slices.BinarySearch(rival.files(), name)
			return has && rival != l && (rival.literal > l.literal || rival.isOwned(name, fleet) && !rival.gives(name, variable))
		})
	})...)
}
