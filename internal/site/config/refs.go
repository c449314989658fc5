package config

import (
	"path/filepath"
	"slices"
	"time"
)

// Changed holds the settings of --changed.
type Changed struct {
	MaxAge time.Duration `yaml:"max_age"` // a host is applied anyway after this long
}

// Git says where refs are looked up, and which command completes a new checkout, as by installing modules.
type Git struct {
	Repository string `yaml:"repository" path:""`
	Prepare    string `yaml:"prepare"`
}

// LivePaths returns the files and folders that are read from the live checkout, whatever a host's ref.
func (c *Config) LivePaths() []string {
	files := slices.Clone(c.Inventory.Sources)
	for _, book := range c.Playbooks {
		files = append(files, book.File)
	}
	paths := []string{c.File, c.Inventory.Emergency, c.Secrets.Dir}
	for _, file := range files {
		paths = append(paths, file, filepath.Join(filepath.Dir(file), "group_vars"), filepath.Join(filepath.Dir(file), "host_vars"))
	}
	paths = slices.Concat(paths, pathsIn(c.Reactor), pathsIn(c.Inventory.OpenStack))
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
