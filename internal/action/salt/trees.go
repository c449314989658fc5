package salt

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
)

// find returns the path of a file in the first root that has it, or "".
func find(roots []string, name string) string {
	for _, root := range roots {
		if _, err := os.Stat(filepath.Join(root, name)); err == nil {
			return filepath.Join(root, name)
		}
	}
	return ""
}

// documentation matches the names of the files that formulas have for people.
var documentation = regexp.MustCompile(`\.(md|rst|example)$`)

// anyFileMatches reports whether a regex matches in a file under some folders. It
// passes over documentation, and files that are too large to be templates.
func anyFileMatches(dirs []string, regex *regexp.Regexp) bool {
	return anyFile(dirs, func(path string, info fs.FileInfo) bool {
		if info.Size() > maxTemplate || documentation.MatchString(path) {
			return false
		}
		data, _ := os.ReadFile(path)
		return regex.Match(data)
	})
}

// anyFile reports whether a test holds for a file under some folders. It follows
// links, by which many sites put formulas in their tree.
func anyFile(dirs []string, test func(path string, info fs.FileInfo) bool) bool {
	seen := map[[2]uint64]bool{}
	var visit func(path string) bool
	visit = func(path string) bool {
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() {
			return err == nil && info.Mode().IsRegular() && test(path, info)
		}
		stat := info.Sys().(*syscall.Stat_t)
		id := [2]uint64{stat.Dev, stat.Ino}
		if seen[id] || info.Name() == ".git" {
			return false
		}
		seen[id] = true
		entries, _ := os.ReadDir(path)
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return visit(filepath.Join(path, entry.Name())) })
	}
	return slices.ContainsFunc(dirs, visit)
}
