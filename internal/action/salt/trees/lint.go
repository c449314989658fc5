package trees

import (
	"slices"

	"bridge/internal/action/salt/master"
	"bridge/internal/site"
	"bridge/playbooks"
)

// Lint warns of likely mistakes in the master's config, and of missing top files. It
// works even where Open would fail because a folder is missing.
func Lint(g *site.Generation, play site.MatchedPlay) error {
	loaded, err := openMaster(g)
	if err != nil {
		return err
	}
	m := loaded.config
	for _, warning := range slices.Concat(m.UnsupportedKeys(), m.UnusedPeerRules(g.Salt), m.OtherFolders(g.Salt)) {
		g.Warn(warning)
	}
	if len(g.Salt.PillarRoots) > 0 && find(g.Salt.PillarRoots.Expanded().Dirs(), m.StateTop()) == "" {
		g.Warn(noPillarTop(m))
	}
	hasTops := g.Salt.Reclass != nil || m.UsesGitfs() || m.On("master_tops") || find(g.Salt.FileRoots.Expanded().Dirs(), m.StateTop()) != ""
	options, ok := play.Action.(*playbooks.Salt)
	if ok && len(options.States) == 0 && !hasTops {
		g.Warn(play.Source + ": salt.file_roots has no " + m.StateTop() + ", so this highstate has nothing to apply; add one, or name the play's states")
	}
	return nil
}

// WarnOfMissingPillarTop warns if there is a pillar tree, and it has no top file.
func (c *Code) WarnOfMissingPillarTop() {
	if len(c.PillarRoots) > 0 && find(c.copies.pillarRoots.Dirs(), c.Master.StateTop()) == "" {
		c.gen.Warn(noPillarTop(c.Master))
	}
}

func noPillarTop(m master.Config) string {
	return "salt.pillar_roots has no " + m.StateTop() + ", so it gives no host any pillar; add one"
}
