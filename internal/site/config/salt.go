package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/yaml11"
	"bridge/playbooks"
)

// Salt says where Salt's states and data are.
type Salt struct {
	FileRoots     Roots    `yaml:"file_roots"`
	PillarRoots   Roots    `yaml:"pillar_roots"`
	MasterConfig  string   `yaml:"master_config" path:""`
	TrustedGrains []string `yaml:"trusted_grains"`
	Peer          bool     `yaml:"peer"`
	Python        string   `yaml:"python"`
	Reclass       *Reclass `yaml:"reclass"`
}

const defaultStateTree = "/srv/salt"

func (s *Salt) fillDefaults() {
	if s.FileRoots == nil {
		s.FileRoots = Roots{{"base", []string{defaultStateTree}}}
	}
	if s.TrustedGrains == nil {
		s.TrustedGrains = []string{"os", "os_family", "osrelease", "oscodename", "kernel", "cpuarch"}
	}
}

func (*Salt) action() playbooks.Action { return &playbooks.Salt{} }
func (s *Salt) mainCode() []string     { return s.FileRoots.Dirs() }

func (s *Salt) otherPaths() []string {
	if s.Reclass == nil {
		return nil
	}
	return s.Reclass.Private()
}

// ExpandedRoots returns the folders of states and pillar, with each pattern replaced by what it matches. s may be nil.
func (s *Salt) ExpandedRoots() []string {
	if s == nil {
		return nil
	}
	return slices.Concat(s.FileRoots.Expanded().Dirs(), s.PillarRoots.Expanded().Dirs())
}

func (s *Salt) moved(move func(path string) string) *Salt {
	if s == nil {
		return nil
	}
	moved, each := *s, func(dir string) []string { return []string{move(dir)} }
	moved.FileRoots, moved.PillarRoots = s.FileRoots.replace(each), s.PillarRoots.replace(each)
	if s.Reclass != nil {
		r, options := *s.Reclass, s.Reclass.Options()
		r.InventoryBaseURI, r.NodesURI, r.ClassesURI = move(r.folder(".")), move(options.NodesDir), move(options.ClassesDir)
		moved.Reclass = &r
	}
	return &moved
}

// HasDefaultRoots reports whether file_roots is what it would be if it were left out.
func (s *Salt) HasDefaultRoots() bool {
	return slices.Equal(s.FileRoots.Dirs(), []string{defaultStateTree})
}

// MasterFile returns the path of the master's config. Only one that
// master_config names has to exist.
func (s *Salt) MasterFile() string {
	usual := filepath.Join(cmp.Or(os.Getenv("SALT_CONFIG_DIR"), "/etc/salt"), "master")
	return cmp.Or(s.MasterConfig, os.Getenv("SALT_MASTER_CONFIG"), usual)
}

// Private returns the files and folders that never ship as code. The master's
// config is among them, since it holds the passwords of sdb profiles.
func (s *Salt) Private() []string {
	master := s.MasterFile()
	return slices.Concat(s.PillarRoots.Expanded().Dirs(), []string{master, filepath.Join(filepath.Dir(master), "master.d")}, s.otherPaths())
}

// Roots are the environments of a state tree or a pillar tree, in the order in
// which they are written.
type Roots []Environment

// An Environment is a list of folders, of which the first that has a file wins.
type Environment struct {
	Name string
	Dirs []string `path:""`
}

// DecodeYAML reads a mapping of environments, or the folders of base alone.
func (r *Roots) DecodeYAML(n *yaml11.Node) error {
	*r = Roots{}
	if n.Kind != yaml11.Map {
		var dirs []string
		err := n.Decode(&dirs)
		if len(dirs) > 0 {
			*r = Roots{{"base", dirs}}
		}
		return err
	}
	var dirs map[string][]string
	if err := n.Decode(&dirs); err != nil {
		return err
	}
	for _, p := range n.Pairs {
		env := Environment{p.Key.Text, dirs[p.Key.Text]}
		if slices.ContainsFunc(env.Dirs, func(dir string) bool { return strings.Contains(dir, "__env__") }) {
			return p.Value.Errorf("bridge does not fill in __env__ in a path; list each environment, as in {base: [/srv/base], dev: [/srv/dev]}")
		}
		*r = append(*r, env)
	}
	return nil
}

// Names returns the names of the environments.
func (r Roots) Names() []string {
	var names []string
	for _, env := range r {
		names = append(names, env.Name)
	}
	return names
}

// Of returns an environment's folders. As in Salt, __env__ stands for every
// name that is not listed.
func (r Roots) Of(name string) []string {
	for _, wanted := range []string{name, "__env__"} {
		if i := slices.Index(r.Names(), wanted); i >= 0 {
			return r[i].Dirs
		}
	}
	return nil
}

// Dirs returns every folder once, with those of base first.
func (r Roots) Dirs() []string {
	var dirs []string
	for _, name := range append([]string{"base"}, r.Names()...) {
		for _, dir := range r.Of(name) {
			if !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// Moved returns the same environments, with each folder Dirs()[i] replaced by place(i).
func (r Roots) Moved(place func(i int) string) Roots {
	all := r.Dirs()
	return r.replace(func(dir string) []string { return []string{place(slices.Index(all, dir))} })
}

// Expanded replaces each pattern, such as /srv/formulas/*, with the folders
// that it matches now. A pattern that matches none stays as it is.
func (r Roots) Expanded() Roots {
	return r.replace(func(dir string) []string {
		if _, err := os.Stat(dir); err == nil {
			return []string{dir}
		}
		found, _ := filepath.Glob(dir)
		found = slices.DeleteFunc(found, func(path string) bool {
			info, err := os.Stat(path)
			return err != nil || !info.IsDir() || strings.HasPrefix(filepath.Base(path), ".")
		})
		if len(found) == 0 {
			return []string{dir}
		}
		return found
	})
}

func (r Roots) replace(with func(dir string) []string) Roots {
	var result Roots
	for _, env := range r {
		dirs := []string{}
		for _, dir := range env.Dirs {
			dirs = append(dirs, with(dir)...)
		}
		result = append(result, Environment{env.Name, dirs})
	}
	return result
}
