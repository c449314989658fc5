package site

import (
	"path/filepath"
	"slices"

	"bridge/inventory"
)

// switches are the role's variables that told it what to copy and configure. Each
// has a function that says how far bridge differs from what a value asks for.
var switches = map[string]func(g *Generation, h *inventory.Host, value string) (weight, string){
	"copy_hieradata": func(g *Generation, h *inventory.Host, value string) (weight, string) {
		switch {
		case value != "false" && g.Secrets.Dir == "":
			return wrong, "hosts get private Hiera data only from secrets.dir, which is not set; name the data's folder there, or remove copy_hieradata if there is none"
		case value == "false" && (!h.Local || g.Secrets.Dir == ""):
			return doubtful, "a host always gets its files of secrets.dir, and never uses Hiera data that it already has; make sure that secrets.dir holds what it needs, and remove copy_hieradata"
		}
		return harmless, ""
	},
	"copy_puppet": func(_ *Generation, h *inventory.Host, value string) (weight, string) {
		return doubtIf(value == "false" && !h.Local), "a host always gets the bastion's code, and never applies a copy that it already has; make sure that the two agree, and remove copy_puppet"
	},
	"manage_config": func(_ *Generation, _ *inventory.Host, value string) (weight, string) {
		return doubtIf(value != "false"), "bridge passes its settings to Puppet, and writes no puppet.conf or hiera.yaml on a host; manage those with Puppet if anything else needs them, and remove manage_config"
	},
	"manifest_base": func(g *Generation, _ *inventory.Host, value string) (weight, string) {
		p := g.Puppet
		agrees := p == nil || slices.ContainsFunc([]string{p.Environments, p.Code, filepath.Dir(p.Code)}, func(dir string) bool {
			return filepath.IsAbs(dir) && (dir == filepath.Clean(value) || isSameFile(dir, value))
		})
		return doubtIf(!agrees), "hosts get the code that bridge.yaml names, which is in another folder; correct puppet.code or puppet.environments, or remove manifest_base"
	},
	"futureparser": func(*Generation, *inventory.Host, string) (weight, string) {
		return doubtful, "since Puppet 4 the future parser is the only one; remove futureparser"
	},
}

func doubtIf(differs bool) weight {
	if differs {
		return doubtful
	}
	return harmless
}

// checkSwitches weighs the value that each switch has for a host in a play with the
// role. The play's own wins, then the last of some settings, and then the inventory's.
func (u *unread) checkSwitches(h *inventory.Host, settings []inventory.Setting) {
	if !u.play.isRole() {
		return
	}
	for name, differs := range switches {
		s := inventory.Setting{File: "the inventory", Name: name, Value: h.Vars[name]}
		for _, other := range settings {
			if other.Name == name {
				s = other
			}
		}
		if value, ok := u.play.Ansible.Params[name]; ok {
			s.File, s.Value = u.play.Source, value
		}
		if s.Value != nil {
			w, advice := differs(u.Generation, h, spelling(s.Value))
			u.note(s, w, advice)
		}
	}
}
