package config

import (
	"cmp"
	"time"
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
