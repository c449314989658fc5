// Package trees holds what one generation's Salt plays run from: the state tree, the
// pillar tree and the master's config, with the renderer that reads them.
package trees

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/code/bundle"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/suggest"
)

// Code is the salt section of bridge.yaml, with the master's config and its git remotes
// added. It is safe for concurrent use.
type Code struct {
	// FileRoots and PillarRoots name the site's own folders, which may change at any time.
	// After Open, read their files only through the methods of Code or from its Snapshot.
	FileRoots, PillarRoots config.Roots
	Master                 master.Config
	TrustedGrains          []string
	Peer                   bool // hosts may call each other
	Renderer               *renderer.Pool

	gen    *site.Generation
	git    renderer.Git
	copies *copies
}

// Open returns a generation's Code, which ends with the generation.
func Open(g *site.Generation) (*Code, error) {
	if g.Salt == nil {
		return nil, errors.New("this needs Salt, which is not configured; set salt.file_roots in bridge.yaml")
	}
	return site.Part(g, "salt trees", func() (*Code, error) { return read(g) })
}

func read(g *site.Generation) (*Code, error) {
	loaded, err := openMaster(g)
	if err != nil {
		return nil, err
	}
	c := &Code{
		FileRoots: g.Salt.FileRoots.Expanded(), PillarRoots: g.Salt.PillarRoots.Expanded(),
		Master: loaded.config, TrustedGrains: g.Salt.TrustedGrains, Peer: g.Salt.Peer, Renderer: loaded.renderer, gen: g,
	}
	if err := c.fetchGit(g); err != nil {
		return nil, err
	}
	if err := c.check(loaded.python); err != nil {
		return nil, err
	}
	for _, warning := range c.Master.MissingSources(g.Salt) {
		g.Warn(warning)
	}
	if err := c.copyTrees(); err != nil {
		return nil, err
	}
	c.Renderer.Setup = renderer.Setup{
		FileRoots: c.copies.fileRoots, PillarRoots: c.copies.pillarRoots, Master: c.Master, GitRefs: c.git.Refs, OriginalPaths: c.Original,
	}
	return c, nil
}

// Close ends the renderer, and removes the copies of the trees.
func (c *Code) Close() error {
	c.Renderer.Close()
	return c.copies.remove()
}

// A loadedMaster is the master's config, and the renderer that has read it.
type loadedMaster struct {
	config   master.Config
	python   string // salt.python, which is empty by default
	renderer *renderer.Pool
}

func (m loadedMaster) Close() error {
	m.renderer.Close()
	return nil
}

func openMaster(g *site.Generation) (loadedMaster, error) {
	return site.Part(g, "salt master", func() (m loadedMaster, err error) {
		if m.python = g.Salt.Python; strings.Contains(m.python, "/") {
			m.python = g.Abs(m.python)
		}
		m.renderer = renderer.NewPool(m.python, g.ShowRef)
		if m.config, err = master.Read(g.Salt, g.Moved, m.renderer.LoadMaster); err != nil {
			m.renderer.Close()
		}
		return m, err
	})
}

// check returns what would stop the trees from being applied.
func (c *Code) check(python string) error {
	if len(c.FileRoots.Dirs()) == 0 && c.Master.UsesGitfs() {
		return fmt.Errorf("%s: gitfs gives no files; correct gitfs_base and gitfs_root", c.Master.File)
	} else if len(c.FileRoots.Dirs()) == 0 {
		return errors.New("salt.file_roots is empty; list the folders of the state tree")
	}
	for _, dir := range slices.Concat(c.FileRoots.Dirs(), c.PillarRoots.Dirs()) {
		info, err := os.Stat(dir)
		if err != nil || !info.IsDir() {
			return fmt.Errorf("%s is not a folder; correct salt.file_roots or salt.pillar_roots", dir)
		}
	}
	if !c.RendersPillar() {
		return nil
	}
	_, err := renderer.FindPython(python)
	return err
}

// Snapshot returns the state tree as hosts receive it.
func (c *Code) Snapshot(ctx context.Context) (*bundle.Snapshot, error) {
	return c.gen.Snapshot(ctx, "salt", c.Sources())
}

// Sources returns the folders that the Snapshot is made from.
func (c *Code) Sources() []bundle.Source {
	var sources []bundle.Source
	for i, dir := range c.FileRoots.Dirs() {
		sources = append(sources, bundle.Source{Dir: dir, As: rootName(i), ServesTargets: true})
	}
	return sources
}

// ShippedRoots returns the FileRoots as they are in a Snapshot that is unpacked in dir.
func (c *Code) ShippedRoots(dir string) config.Roots { return movedInto(dir, c.FileRoots) }

// RendersPillar reports whether any of a host's pillar or tops come from Salt on the bastion.
func (c *Code) RendersPillar() bool {
	return len(c.PillarRoots) > 0 || c.HasExtPillar() || len(c.Master.Plugins("master_tops")) > 0
}

// HasExtPillar reports whether the renderer runs any ext_pillar of the master's.
func (c *Code) HasExtPillar() bool { return len(c.Master.Plugins("ext_pillar")) > 0 }

// PillarEnvs returns the environments of pillar_roots and of git pillar, each once.
func (c *Code) PillarEnvs() []string {
	names := c.PillarRoots.Names()
	for _, name := range c.git.PillarEnvs {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// HasPillarEnv reports whether a pillarenv selects one of the PillarEnvs.
func (c *Code) HasPillarEnv(name string) bool {
	return slices.Contains(c.PillarEnvs(), name) || slices.Contains(c.PillarEnvs(), "__env__")
}

// CheckSaltenv refuses a saltenv that the state tree does not have.
func (c *Code) CheckSaltenv(name string) error {
	if name != "" && c.FileRoots.Of(name) == nil {
		return fmt.Errorf("its saltenv %s is not an environment of salt.file_roots; %s", name, suggest.OneOf(name, c.FileRoots.Names()))
	}
	return nil
}

// CheckPillarenv refuses a pillarenv that would give every host an empty pillar.
func (c *Code) CheckPillarenv(name string) error {
	known := name == "" || len(c.PillarEnvs()) == 0 || c.HasPillarEnv(name)
	if known || c.HasExtPillar() { // an ext_pillar may have environments of its own
		return nil
	}
	return fmt.Errorf("its pillarenv %s is not an environment of salt.pillar_roots; %s", name, suggest.OneOf(name, c.PillarEnvs()))
}
