package puppet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/code/bundle"
	"bridge/internal/text/textfile"
)

// Code is one control repository, with what bridge.yaml adds to it.
type Code struct {
	Dir         string   // the control repository
	Manifest    string   // within Dir; by default what environment.conf says, or manifests
	Modules     []string // further module folders
	HieraConfig string   // replaces the generated global hiera.yaml

	// moved returns where the code has a path of the live checkout, which an
	// environment.conf may spell out.
	moved  func(path string) string
	master *master // nil if hosts compile it
}

// Sources returns the folders to ship.
func (c Code) Sources() []bundle.Source {
	sources := []bundle.Source{{Dir: c.Dir, As: "code", Guarded: true, KeepsExits: c.master != nil}}
	for i, dir := range c.Modules {
		sources = append(sources, bundle.Source{Dir: dir, As: fmt.Sprintf("modules%d", i), Guarded: true, KeepsExits: c.master != nil})
	}
	return sources
}

// A Layout says where Puppet finds the manifest, the modules and the data of some
// Code. It is read when the snapshot is taken.
type Layout struct {
	Code
	manifest      string   // the default, for a play that names none
	overridden    string   // the manifest of environment.conf, if Code.Manifest is another
	modulepath    []string // within the shipped tree; empty if environment.conf can be left to decide
	moduleFolders []string // those of the module path that are shipped
	configVersion string
	hieraConfig   []byte
	unshipped     []string // module folders that environment.conf names, and only the bastion may have
}

// Layout reads the settings that go with the code.
func (c Code) Layout() (*Layout, error) {
	key := "puppet.code"
	for _, source := range c.Sources() {
		if !isFolder(source.Dir) {
			return nil, fmt.Errorf("%s is not a folder; correct %s in bridge.yaml", source.Dir, key)
		}
		key = "puppet.modules"
	}
	conf, err := environmentConf(filepath.Join(c.Dir, "environment.conf"))
	if err != nil {
		return nil, err
	}
	own, usual := conf["manifest"], "manifests"
	if c.master != nil {
		usual = c.master.DefaultManifest
		if c.master.OnlyDefaultManifest == "true" {
			own = ""
		}
	}
	l := &Layout{Code: c, manifest: cmp.Or(c.Manifest, own, usual), configVersion: conf["config_version"]}
	if own != "" && within(c.Dir, c.moved(own)) != within(c.Dir, c.moved(l.manifest)) {
		l.overridden = own
	}
	if err := l.readModulepath(cmp.Or(conf["modulepath"], "modules:$basemodulepath")); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(c.Dir, "environment.conf"), err)
	}
	if c.HieraConfig != "" {
		l.hieraConfig, err = textfile.Read(c.HieraConfig)
		if err != nil {
			return nil, fmt.Errorf("%w; correct puppet.hiera_config in bridge.yaml", err)
		}
	}
	return l, nil
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// findManifest returns the path within the code of a play's manifest, or of the default one.
func (l *Layout) findManifest(code fs.FS, manifest string) (string, error) {
	manifest = cmp.Or(manifest, l.manifest)
	if rel, err := filepath.Rel(l.Dir, l.moved(manifest)); err == nil {
		manifest = rel
	}
	if !filepath.IsLocal(manifest) && l.master != nil && within(l.Dir, manifest) == filepath.Clean(l.master.DefaultManifest) {
		return l.master.DefaultManifest, nil
	} else if !filepath.IsLocal(manifest) {
		return "", fmt.Errorf("the manifest %s is outside %s, so hosts would not have it; give its path within puppet.code", manifest, l.Dir)
	}
	if !hasManifest(code, filepath.Clean(manifest)) {
		return "", fmt.Errorf("no manifest at %s; add one, or correct manifest in the play or in bridge.yaml", filepath.Join(l.Dir, manifest))
	}
	return manifest, nil
}

// hasManifest reports whether a path is a file, or a folder with a .pp file in it.
// Puppet would apply any other folder as an empty catalog, and call that a success.
func hasManifest(code fs.FS, manifest string) bool {
	info, err := fs.Stat(code, manifest)
	if err == nil && !info.IsDir() {
		return true
	}
	found := false
	_ = fs.WalkDir(code, manifest, func(name string, _ fs.DirEntry, _ error) error {
		if path.Ext(name) == ".pp" {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// readModulepath works out the module path for hosts from that of environment.conf.
// Each folder of puppet.modules goes where environment.conf names it, or else ahead
// of the modules that are installed on the host.
func (l *Layout) readModulepath(setting string) error {
	var dirs []string
	differs := len(l.Modules) > 0
	for _, entry := range filepath.SplitList(setting) {
		if strings.HasPrefix(entry, "$") || l.master != nil && strings.Contains(entry, "$") {
			dirs = append(dirs, entry)
			continue
		}
		if filepath.IsLocal(entry) {
			matches, _ := fs.Glob(os.DirFS(l.Dir), path.Clean(entry))
			for _, match := range matches {
				dirs = append(dirs, path.Join("code", match))
			}
			continue
		}
		if !path.IsAbs(entry) {
			entry = filepath.Join(l.Dir, entry)
		}
		shipped, ok := l.inTree(l.moved(entry))
		modules, _ := os.ReadDir(entry)
		if !ok && len(modules) > 0 {
			l.unshipped = append(l.unshipped, entry)
		}
		dirs = append(dirs, cmp.Or(shipped, entry))
		differs = differs || ok
	}
	for _, source := range l.Sources()[1:] {
		at := slices.Index(dirs, "$basemodulepath")
		if at < 0 {
			at = len(dirs)
		}
		if !slices.Contains(dirs, source.As) {
			dirs = slices.Insert(dirs, at, source.As)
		}
	}
	if l.master != nil {
		return l.takeMastersModules(dirs)
	}
	if differs {
		l.modulepath = dirs
	}
	l.moduleFolders = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return !isShipped(dir) })
	return nil
}

// takeMastersModules adds every folder of a module path to the code. The path was written for a master, so its
// folders are on the bastion.
func (l *Layout) takeMastersModules(entries []string) error {
	l.Modules, l.unshipped = slices.Clone(l.Modules), nil
	for _, entry := range entries {
		if isShipped(entry) {
			entry = l.onBastion(entry)
		}
		dirs, err := []string{entry}, error(nil)
		if !isFolder(entry) {
			dirs, err = l.master.expand(entry, l.Dir)
		}
		if err != nil {
			return err
		}
		for _, dir := range dirs {
			_, known := l.inTree(l.moved(dir))
			if modules, _ := os.ReadDir(dir); !known && len(modules) > 0 {
				l.Modules = append(l.Modules, l.moved(dir))
			}
			if name, known := l.inTree(l.moved(dir)); known && !slices.Contains(l.modulepath, name) {
				l.modulepath = append(l.modulepath, name)
			}
		}
	}
	l.moduleFolders = l.modulepath
	return nil
}

// isShipped reports whether an entry of a module path is within the shipped tree.
func isShipped(dir string) bool { return !path.IsAbs(dir) && !strings.Contains(dir, "$") }

// inTree returns where a path of the bastion is in the shipped tree.
func (c Code) inTree(file string) (string, bool) {
	for _, source := range c.Sources() {
		rel, err := filepath.Rel(source.Dir, file)
		if err == nil && filepath.IsLocal(rel) {
			return path.Join(source.As, rel), true
		}
	}
	return "", false
}

// onBastion returns where a path of the shipped tree is on the bastion.
func (c Code) onBastion(name string) string {
	top, rest, _ := strings.Cut(name, "/")
	for _, source := range c.Sources() {
		if source.As == top {
			return filepath.Join(source.Dir, rest)
		}
	}
	return name
}

var (
	confSection = regexp.MustCompile(`^\[(\w+)\]$`)
	confSetting = regexp.MustCompile(`^(\w+)\s*=\s*["']?(.*?)\s*["']?$`)
)

// environmentConf returns the settings of an environment.conf, which need not exist. Puppet's rules
// are not those of other INI files. Only the section main counts, the first of two values wins, one
// quote goes from each end, and there are neither continued lines nor comments after a value.
func environmentConf(file string) (map[string]string, error) {
	text, err := textfile.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	settings, section := map[string]string{}, "main"
	for _, line := range textfile.Lines(file, text) {
		if m := confSection.FindStringSubmatch(line); m != nil {
			section = m[1]
		} else if m := confSetting.FindStringSubmatch(line); m != nil && section == "main" {
			if _, isSet := settings[m[1]]; !isSet {
				settings[m[1]] = m[2]
			}
		}
	}
	return settings, nil
}
