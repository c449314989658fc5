package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"bridge/internal/text/suggest"
)

// Changed holds the settings of --changed.
type Changed struct {
	MaxAge time.Duration `yaml:"max_age"` // a host is applied anyway after this long
}

// Git says where refs are looked up, and what makes a commit's checkout complete.
type Git struct {
	Repository string `yaml:"repository" path:""`
	Prepare    string `yaml:"prepare"`
}

// MainCode returns the folders of each configured engine's own code, without
// further modules and data.
func (c *Config) MainCode() [][]string {
	var code [][]string
	if c.Puppet != nil {
		code = append(code, []string{cmp.Or(c.Puppet.Code, c.Puppet.Environments)})
	}
	if c.Salt != nil {
		code = append(code, c.Salt.FileRoots.Dirs())
	}
	return code
}

// LivePaths returns what is read as it is now, whatever a host's ref.
func (c *Config) LivePaths() []string {
	files := slices.Clone(c.Inventory.Sources)
	for _, book := range c.Playbooks {
		files = append(files, book.File)
	}
	paths := []string{c.File, c.Inventory.Emergency, c.Secrets.Dir}
	for _, file := range files {
		paths = append(paths, file, filepath.Join(filepath.Dir(file), "group_vars"), filepath.Join(filepath.Dir(file), "host_vars"))
	}
	paths = slices.Concat(paths, pathsIn(reflect.ValueOf(c.Reactor), false), pathsIn(reflect.ValueOf(c.Inventory.OpenStack), false))
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// Moved returns a copy in which move has been applied to each path of code,
// pillar and reclass data.
func (c *Config) Moved(move func(path string) string) *Config {
	moved := *c
	if c.Puppet != nil {
		p := *c.Puppet
		p.Code, p.Environments, p.HieraConfig, p.Modules = move(p.Code), move(p.Environments), move(p.HieraConfig), nil
		for _, dir := range c.Puppet.Modules {
			p.Modules = append(p.Modules, move(dir))
		}
		moved.Puppet = &p
	}
	if c.Salt != nil {
		s := *c.Salt
		each := func(dir string) []string { return []string{move(dir)} }
		s.FileRoots, s.PillarRoots = s.FileRoots.replace(each), s.PillarRoots.replace(each)
		if s.Reclass != nil {
			r, options := *s.Reclass, s.Reclass.Options()
			r.InventoryBaseURI, r.NodesURI, r.ClassesURI = move(r.folder(".")), move(options.NodesDir), move(options.ClassesDir)
			s.Reclass = &r
		}
		moved.Salt = &s
	}
	return &moved
}

// CheckEnvironment refuses a value of --environment that is not deployed.
func (c *Config) CheckEnvironment(name string) error {
	if name == "" {
		return nil
	}
	if c.Puppet == nil || c.Puppet.Environments == "" {
		return errors.New("--environment names a folder of puppet.environments, which bridge.yaml does not set; to try a branch, use --ref")
	}
	entries, err := os.ReadDir(c.Puppet.Environments)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if err == nil && !slices.Contains(names, name) {
		err = fmt.Errorf("%s has no environment %s; %s", c.Puppet.Environments, name, suggest.Or(name, names, "deploy it, or choose another"))
	}
	return err
}
