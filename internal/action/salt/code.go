package salt

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/code/bundle"
	"bridge/internal/site/config"
)

// Code is the salt section of bridge.yaml, without reclass.
type Code struct {
	FileRoots     config.Roots
	PillarRoots   config.Roots
	Master        master.Config
	TrustedGrains []string
	Peer          bool   // hosts may call each other
	Python        string // the interpreter that has Salt; by default, salt-call's

	git    renderer.Git
	copies *copies // of the roots, for the generation
}

// Sources returns the folders to ship.
func (c Code) Sources() []bundle.Source {
	var sources []bundle.Source
	for i, dir := range c.FileRoots.Dirs() {
		sources = append(sources, bundle.Source{Dir: dir, As: fmt.Sprint("root", i), ServesTargets: true})
	}
	return sources
}

// Check reports what would stop the trees from being applied.
func (c Code) Check() error {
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
	if !c.rendersPillar() {
		return nil
	}
	_, err := renderer.FindPython(c.Python)
	return err
}

// pillarEnvs returns the environments of pillar_roots and of git pillar, each once.
func (c Code) pillarEnvs() []string {
	names := c.PillarRoots.Names()
	for _, name := range c.git.PillarEnvs {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// hasPillarEnv reports whether a pillarenv picks any of those.
func (c Code) hasPillarEnv(name string) bool {
	return slices.Contains(c.pillarEnvs(), name) || slices.Contains(c.pillarEnvs(), "__env__")
}

// rendersPillar reports whether any of a host's pillar or tops come from Salt on the bastion.
func (c Code) rendersPillar() bool {
	return len(c.PillarRoots)+len(c.Master.Plugins("ext_pillar"))+len(c.Master.Plugins("master_tops")) > 0
}

// hasModules reports whether any environment has a folder such as _modules.
func (c Code) hasModules() bool {
	return slices.ContainsFunc(c.copies.fileEnvs.Dirs(), func(root string) bool {
		entries, _ := os.ReadDir(root)
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return holdsModules(entry.Name()) })
	})
}

// holdsModules reports whether a name at the top of a root is one of Salt's own.
func holdsModules(name string) bool { return strings.HasPrefix(name, "_") }

// has reports whether the generation's copy of the state tree has a file.
func (c Code) has(name string) bool { return find(c.copies.fileRoots, name) != "" }
