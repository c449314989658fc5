package salt

import (
	"io/fs"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// pillarDirs returns the folders that pillar is made from.
func (m *minionCache) pillarDirs() []string {
	dirs := slices.Concat(m.pillars.Code.PillarRoots.Dirs(), m.pillars.Code.git.PillarDirs, []string{m.gen.Secrets.Dir})
	if model := m.gen.Salt.Reclass; model != nil {
		dirs = append(dirs, model.Options().NodesDir, model.Options().ClassesDir)
	}
	return dirs
}

// lastPillarChange returns when a file that pillar is made from last changed. An
// ext_pillar can change at any time, so with one that is now.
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

var mineGet = regexp.MustCompile(`mine\.get|\bcache\.(grains|pillar|mine)\b|publish\.(publish|full_data).*(grain|pillar|compound)|\.show_pillar|runner.*\bmanage\.`)

// scanForMine reports whether a file of the trees calls mine.get, or a runner that tells of other hosts.
func (m *minionCache) scanForMine() bool {
	return anyFileMatches(append(m.pillarDirs(), m.pillars.Code.FileRoots.Dirs()...), mineGet)
}
