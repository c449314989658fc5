package puppet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/bundle"
	"bridge/internal/textfile"
)

// Code is the puppet section of bridge.yaml.
type Code struct {
	Dir         string   // the control repository
	Manifest    string   // within Dir; by default what environment.conf says, or manifests
	Modules     []string // further module folders
	HieraConfig string   // replaces the generated global hiera.yaml
}

// Sources returns the folders to ship.
func (c Code) Sources() []bundle.Source {
	sources := []bundle.Source{{Dir: c.Dir, As: "code"}}
	for i, dir := range c.Modules {
		sources = append(sources, bundle.Source{Dir: dir, As: fmt.Sprintf("modules%d", i)})
	}
	return sources
}

// A Layout is how Puppet is to find the code, read when its snapshot is taken.
type Layout struct {
	Code
	manifest    string   // unless a play names its own
	modulepath  []string // within the shipped tree; empty if environment.conf can be left to decide
	hieraConfig []byte
}

// Layout reads the settings that go with the code.
func (c Code) Layout() (*Layout, error) {
	key := "puppet.code"
	for _, source := range c.Sources() {
		if info, err := os.Stat(source.Dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder; correct %s in bridge.yaml", source.Dir, key)
		}
		key = "puppet.modules"
	}
	conf, err := environmentConf(filepath.Join(c.Dir, "environment.conf"))
	if err != nil {
		return nil, err
	}
	l := &Layout{
		Code: c, manifest: cmp.Or(c.Manifest, conf["manifest"], "manifests"),
		modulepath: c.withModules(cmp.Or(conf["modulepath"], "modules:$basemodulepath")),
	}
	if c.HieraConfig != "" {
		if l.hieraConfig, err = textfile.Read(c.HieraConfig); err != nil {
			return nil, fmt.Errorf("%w; correct puppet.hiera_config in bridge.yaml", err)
		}
	}
	return l, nil
}

// Manifest returns the path within the code of a play's manifest, or of the default one.
func (l *Layout) Manifest(manifest string) (string, error) {
	manifest = cmp.Or(manifest, l.manifest)
	if rel, err := filepath.Rel(l.Dir, manifest); err == nil {
		manifest = rel
	}
	if !filepath.IsLocal(manifest) {
		return "", fmt.Errorf("the manifest %s is outside %s, so hosts would not have it; give its path within puppet.code", manifest, l.Dir)
	}
	return manifest, findManifest(filepath.Join(l.Dir, manifest))
}

// findManifest refuses a folder without manifests, which Puppet would apply as
// an empty catalog and call a success.
func findManifest(manifest string) error {
	if info, err := os.Stat(manifest); err == nil && !info.IsDir() {
		return nil
	}
	found := false
	_ = fs.WalkDir(os.DirFS(manifest), ".", func(name string, _ fs.DirEntry, _ error) error {
		found = found || path.Ext(name) == ".pp"
		return nil
	})
	if !found {
		return fmt.Errorf("no manifest at %s; add one, or correct manifest in the play or in bridge.yaml", manifest)
	}
	return nil
}

// withModules puts the further module folders into the environment's path,
// ahead of the modules installed on the host.
func (c Code) withModules(setting string) []string {
	if len(c.Modules) == 0 {
		return nil
	}
	var dirs, further []string
	for _, entry := range filepath.SplitList(setting) {
		if path.IsAbs(entry) || strings.HasPrefix(entry, "$") {
			dirs = append(dirs, entry)
			continue
		}
		matches, _ := fs.Glob(os.DirFS(c.Dir), path.Clean(entry))
		for _, match := range matches {
			dirs = append(dirs, path.Join("code", match))
		}
	}
	for _, source := range c.Sources()[1:] {
		further = append(further, source.As)
	}
	if base := slices.Index(dirs, "$basemodulepath"); base >= 0 {
		return slices.Insert(dirs, base, further...)
	}
	return append(dirs, further...)
}

func environmentConf(file string) (map[string]string, error) {
	text, err := textfile.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	settings := map[string]string{}
	for _, line := range textfile.Lines(file, text) {
		if key, value, ok := strings.Cut(line, "="); ok {
			settings[strings.TrimSpace(key)] = strings.Trim(value, " \t\"'")
		}
	}
	return settings, nil
}
