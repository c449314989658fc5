package trees

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Find returns the path of the copy of a file of the state tree, or "" if an
// environment does not have it.
func (c *Code) Find(saltenv, name string) string { return find(c.copies.fileRoots.Of(saltenv), name) }

// FindSLS returns the path of the copy of a state file of the base environment.
func (c *Code) FindSLS(sls string) (string, error) {
	name := strings.ReplaceAll(sls, ".", "/")
	if path := cmp.Or(c.Find("base", name+".sls"), c.Find("base", name+"/init.sls")); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("salt.file_roots has neither %s.sls nor %[1]s/init.sls; add the orchestration file, or correct its name", name)
}

// find returns the path of a file in the first root that has it, or "".
func find(roots []string, name string) string {
	for _, root := range roots {
		if _, err := os.Stat(filepath.Join(root, name)); err == nil {
			return filepath.Join(root, name)
		}
	}
	return ""
}

// HasGrainModules reports whether any environment has custom grains.
func (c *Code) HasGrainModules() bool { return find(c.copies.fileRoots.Dirs(), "_grains") != "" }

// HasModules reports whether any environment has custom modules of any kind.
func (c *Code) HasModules() bool {
	return slices.ContainsFunc(c.copies.fileRoots.Dirs(), func(root string) bool {
		entries, _ := os.ReadDir(root)
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return holdsModules(entry.Name()) })
	})
}

// PillarCopies returns the paths that the copy of a pillar file may have. The file is
// named by its path from the working directory, or from any pillar root.
func (c *Code) PillarCopies(file string) (paths []string) {
	whole, _ := filepath.Abs(file)
	for i, root := range c.PillarRoots.Dirs() {
		for _, path := range []string{whole, filepath.Join(root, file)} {
			if name, ok := strings.CutPrefix(path, filepath.Clean(root)+"/"); ok {
				paths = append(paths, filepath.Join(c.copies.pillarRoots.Dirs()[i], name))
			}
		}
	}
	return paths
}

// PillarMentions reports whether a regex matches in a file of the pillar tree or of git pillar.
func (c *Code) PillarMentions(regex *regexp.Regexp) bool {
	return Mentions(os.DirFS(c.copies.pillar.Path), regex)
}

// documentation matches the names of the files that formulas have for people.
var documentation = regexp.MustCompile(`\.(md|rst|example)$`)

// Mentions reports whether a regex matches in a file of a snapshot or a copy. It leaves
// out documentation, and files that are too large to be templates. It follows no link,
// because those trees already hold what the site's links lead to.
func Mentions(tree fs.FS, regex *regexp.Regexp) (found bool) {
	_ = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || documentation.MatchString(path) {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Size() <= maxTemplate {
			data, _ := fs.ReadFile(tree, path)
			if found = regex.Match(data); found {
				return fs.SkipAll
			}
		}
		return nil
	})
	return found
}

// LastChange returns when a file under some of the site's own folders last changed. It
// follows links, by which many sites put formulas in their tree.
func LastChange(dirs []string) (last time.Time) {
	seen := map[[2]uint64]bool{}
	var visit func(path string)
	visit = func(path string) {
		info, err := os.Stat(path)
		if err != nil {
			return
		}
		stat := info.Sys().(*syscall.Stat_t)
		changed, id := time.Unix(stat.Ctim.Unix()), [2]uint64{stat.Dev, stat.Ino}
		if info.Mode().IsRegular() && changed.After(last) {
			last = changed
		} else if info.IsDir() && !seen[id] && info.Name() != ".git" {
			seen[id] = true
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				visit(filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, dir := range dirs {
		visit(dir)
	}
	return last
}
