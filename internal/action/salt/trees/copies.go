package trees

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action/salt/renderer"
	"bridge/internal/code/bundle"
	"bridge/internal/site/config"
	"bridge/internal/system/scratch"
)

// maxTemplate is the size of the largest file of the state tree that is copied.
// A larger one is not a template, so a link to it is enough.
const maxTemplate = 1 << 20

// copies are the trees as they were when a generation began. Salt opens each file only
// when it needs it, so the renderer is given these and never the site's own folders.
type copies struct {
	states, pillar         *scratch.Dir
	fileRoots, pillarRoots config.Roots
	toOriginal             *strings.Replacer // from the paths of the copies to those of the site

	// Most runs render no file of the state tree. So fileRoots at first hold only
	// Salt's custom modules, and the rest is added once, if it is needed.
	addStates    sync.Once
	addStatesErr error
}

// fileFunction matches the functions with which pillar can read the state tree.
var fileFunction = regexp.MustCompile(`\bsalt(__)?(\.|\[\s*['"])(cp|slsutil|defaults)\.`)

func (c *Code) copyTrees() error {
	states, err := scratch.New(os.TempDir(), "bridge-states-")
	if err != nil {
		return err
	}
	pillar, err := scratch.New("/dev/shm", "bridge-pillar-") // it holds secrets, so it stays in memory
	if err != nil {
		return errors.Join(err, states.Remove())
	}
	made := &copies{states: states, pillar: pillar, fileRoots: movedInto(states.Path, c.FileRoots), pillarRoots: movedInto(pillar.Path, c.PillarRoots)}
	var pairs []string
	originals := slices.Concat(c.FileRoots.Dirs(), c.PillarRoots.Dirs())
	for i, copied := range slices.Concat(made.fileRoots.Dirs(), made.pillarRoots.Dirs()) {
		pairs = append(pairs, copied+"/", originals[i]+"/")
	}
	c.copies, made.toOriginal = made, strings.NewReplacer(pairs...)

	// Salt renders git pillar from clones of its own, so this copy is only for PillarMentions.
	fromGit := config.Roots{{Dirs: c.git.PillarDirs}}
	err = errors.Join(
		copyRoots(c.FileRoots, made.fileRoots, maxTemplate, holdsModules),
		copyRoots(c.PillarRoots, made.pillarRoots, renderer.MaxReply, nil),
		copyRoots(fromGit, movedInto(filepath.Join(pillar.Path, "git"), fromGit), maxTemplate, nil),
	)
	if err == nil && (c.HasExtPillar() || c.PillarMentions(fileFunction)) {
		err = c.CopyStates()
	}
	if err != nil {
		return errors.Join(err, made.remove())
	}
	return nil
}

// CopyStates lets the renderer, Find and FindSLS see all of the state tree. It reads
// the site's own folders, so call it only while the generation is being loaded.
func (c *Code) CopyStates() error {
	c.copies.addStates.Do(func() {
		c.copies.addStatesErr = copyRoots(c.FileRoots, c.copies.fileRoots, maxTemplate, func(name string) bool { return !holdsModules(name) })
	})
	return c.copies.addStatesErr
}

// UnpackStates does the same from the generation's Snapshot, so it can be called at any time.
func (c *Code) UnpackStates(snapshot *bundle.Snapshot) error {
	c.copies.addStates.Do(func() { c.copies.addStatesErr = unpack(snapshot, c.Sources(), c.copies.states.Path) })
	return c.copies.addStatesErr
}

func unpack(snapshot *bundle.Snapshot, sources []bundle.Source, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, source := range sources {
		if err := snapshot.Extract(source.As, root, source.As, os.Geteuid(), os.Getegid()); err != nil {
			return err
		}
	}
	return nil
}

// Original rewrites the paths of copies in a text to those that the operator knows.
func (c *Code) Original(text string) string { return c.copies.toOriginal.Replace(text) }

// holdsModules reports whether a name at the top of a root is that of a folder of
// custom modules, such as _grains.
func holdsModules(name string) bool { return strings.HasPrefix(name, "_") }

func rootName(i int) string { return fmt.Sprint("root", i) }

func movedInto(dir string, roots config.Roots) config.Roots {
	return roots.Moved(func(i int) string { return filepath.Join(dir, rootName(i)) })
}

func (c *copies) remove() error { return errors.Join(c.states.Remove(), c.pillar.Remove()) }

func copyRoots(from, to config.Roots, maxSize int64, wanted func(name string) bool) error {
	for i, root := range from.Dirs() {
		if err := copyTree(root, to.Dirs()[i], maxSize, wanted, nil); err != nil {
			return fmt.Errorf("cannot copy %s to render from it: %w", root, err)
		}
	}
	return nil
}

// copyTree copies a file, or the wanted entries of a folder, or all of them if
// wanted is nil. It follows links, as a master does.
func copyTree(from, to string, maxSize int64, wanted func(name string) bool, above []fs.FileInfo) error {
	info, err := os.Stat(from)
	if err != nil || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		return nil // it is a broken link, or a link to a folder that is being copied
	}
	if info.Mode().IsRegular() && info.Size() <= maxSize {
		if data, err := os.ReadFile(from); err == nil {
			return os.WriteFile(to, data, info.Mode().Perm()|0o400)
		}
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return os.Symlink(from, to) // if it cannot be read, only the files that need it fail
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if name != ".git" && (wanted == nil || wanted(name)) {
			if err := copyTree(filepath.Join(from, name), filepath.Join(to, name), maxSize, nil, append(above, info)); err != nil {
				return err
			}
		}
	}
	return nil
}
