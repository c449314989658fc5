package puppet

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"bridge/internal/code/bundle"
	"bridge/internal/code/checkout"
)

// findUnshown returns the files and folders of the tree that a plan must not show, since readers of the
// repository may not be allowed to see them. live is the code's folder in the live checkout.
func (e *environment) findUnshown(live string) ([]string, error) {
	suspects, err := e.snapshot.Suspects()
	generated := e.generated()
	maps.DeleteFunc(suspects, func(name string, sign bundle.Sign) bool { return sign == bundle.Ignored && isUnder(name, generated) })
	names := slices.AppendSeq([]string{}, maps.Keys(suspects))

	var homes []string
	for _, dir := range []string{e.Dir, live} {
		dir, _ = filepath.EvalSymlinks(dir)
		c, _ := checkout.Holding(dir)
		homes = append(homes, cmp.Or(c.Top, dir))
	}
	for _, name := range slices.Concat(e.modules(), e.links()) {
		actual, missing := filepath.EvalSymlinks(e.onBastion(name))
		atHome := slices.ContainsFunc(homes, func(home string) bool { return checkout.Within(home, actual) })
		// A module that has metadata is taken for a published one.
		if _, unpublished := fs.Stat(e.snapshot, name+"/metadata.json"); missing == nil && !atHome && unpublished != nil && !slices.Contains(e.moduleFolders, name) {
			names = append(names, name)
		}
	}
	return names, err
}

// links returns the symlinks in the code's folder on the bastion. The tree cannot tell, since it holds a copy
// in place of a link that leads out.
func (e *environment) links() (names []string) {
	_ = filepath.WalkDir(e.Dir+"/", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		} else if err == nil && entry.Type() == fs.ModeSymlink {
			name, _ := filepath.Rel(e.Dir, file)
			names = append(names, path.Join("code", name))
		}
		return nil
	})
	return names
}

// mayShow reports whether a plan may show a file of the tree.
func (e *environment) mayShow(name string) bool {
	unshown, err := e.unshown()
	is := func(name string) bool { return slices.Contains(unshown, name) || isUnder(name, unshown) }
	return err == nil && !is(name) && !is(e.snapshot.Follow(name).Path)
}
