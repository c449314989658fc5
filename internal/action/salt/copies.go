package salt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"bridge/internal/action/salt/renderer"
	"bridge/internal/site/config"
	"bridge/internal/system/scratch"
)

// maxTemplate is the size of the largest file of the state tree that is copied.
// A larger one is not a template, so a link to it is enough.
const maxTemplate = 1 << 20

// copies are the trees as they were when a generation began. Salt opens a file
// when it needs it, so it renders from these and never from the site's own.
type copies struct {
	fileEnvs, pillarEnvs config.Roots
	fileRoots            []string // of the base environment
	// addFormulas completes fileEnvs, which at first hold only Salt's own
	// folders, such as _modules.
	addFormulas func() error
	// mentionsCloud reports whether a file of the pillar tree may read the cloud grain.
	mentionsCloud  func() bool
	toOriginal     *strings.Replacer // from the paths of the copies to those of the site
	states, pillar *scratch.Dir
}

func copyTrees(code Code) (*copies, error) {
	states, err := scratch.New(os.TempDir(), "bridge-states-")
	if err != nil {
		return nil, err
	}
	pillar, err := scratch.New("/dev/shm", "bridge-pillar-") // it holds secrets, so it stays in memory
	if err != nil {
		return nil, errors.Join(err, states.Remove())
	}
	c := &copies{states: states, pillar: pillar}
	var names []string
	place := func(dir string, roots config.Roots) config.Roots {
		placed := roots.Moved(func(i int) string { return filepath.Join(dir, strconv.Itoa(i)) })
		for i, root := range roots.Dirs() {
			names = append(names, placed.Dirs()[i]+"/", root+"/")
		}
		return placed
	}
	c.fileEnvs, c.pillarEnvs = place(states.Path, code.FileRoots), place(pillar.Path, code.PillarRoots)
	c.fileRoots, c.toOriginal = c.fileEnvs.Of("base"), strings.NewReplacer(names...)
	c.mentionsCloud = sync.OnceValue(func() bool { return anyFileMatches(append([]string{pillar.Path}, code.git.PillarDirs...), cloudWord) })
	c.addFormulas = sync.OnceValue(func() error {
		return copyRoots(code.FileRoots, c.fileEnvs, maxTemplate, func(name string) bool { return !holdsModules(name) })
	})
	err = errors.Join(copyRoots(code.FileRoots, c.fileEnvs, maxTemplate, holdsModules), copyRoots(code.PillarRoots, c.pillarEnvs, renderer.MaxReply, nil))
	if err == nil && (len(code.Master.Plugins("ext_pillar")) > 0 || anyFileMatches([]string{pillar.Path}, fileFunction)) {
		err = c.addFormulas()
	}
	if err != nil {
		return nil, errors.Join(err, c.remove())
	}
	return c, nil
}

var (
	// fileFunction matches the functions with which pillar can read the state tree.
	fileFunction = regexp.MustCompile(`\bsalt(__)?(\.|\[\s*['"])(cp|slsutil|defaults)\.`)
	cloudWord    = regexp.MustCompile(`(grains|[GP]@).*cloud\b|cloud:.*\n.*match: *grain`)
)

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
		return nil // a broken link or a loop holds nothing more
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
