package salt

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// pillarDirs returns the folders that pillar is made from.
func (m *minionCache) pillarDirs() []string {
	dirs := append(m.pillars.Code.PillarRoots.Dirs(), m.gen.Secrets.Dir)
	if model := m.gen.Salt.Reclass; model != nil {
		dirs = append(dirs, model.Options().NodesDir, model.Options().ClassesDir)
	}
	return dirs
}

func (m *minionCache) lastPillarChange() (last time.Time) {
	if len(m.pillars.Code.Master.Plugins("ext_pillar")) > 0 {
		return time.Now()
	}
	anyFile(m.pillarDirs(), func(_ string, info fs.FileInfo) bool {
		if changed := time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()); changed.After(last) {
			last = changed
		}
		return false
	})
	return last
}

var (
	mineGet     = regexp.MustCompile(`\bmine\.get`)
	formulaDocs = regexp.MustCompile(`\.(md|rst|example)$`)
)

// scanForMine reports whether a file of the trees calls mine.get.
func (m *minionCache) scanForMine() bool {
	return anyFile(append(m.pillarDirs(), m.pillars.Code.FileRoots.Dirs()...), func(path string, info fs.FileInfo) bool {
		if info.Size() > maxTemplate || formulaDocs.MatchString(path) {
			return false
		}
		data, _ := os.ReadFile(path)
		return bytes.Contains(data, []byte("mine.get")) && mineGet.Match(data)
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
