package role

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/ansible/ansiblecfg"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/inventory"
)

// replaced are the role's variables that have no effect under bridge, with what takes the place of each.
var replaced = [][2]string{
	{"puppet_basemodulepath", "list the folders under puppet.modules in bridge.yaml"},
	{"puppet_data_binding_terminus", "name the backend in hiera.yaml"},
	{"puppet_environment_basedir", "set puppet.environments in bridge.yaml"},
	{"puppet_environmentpath", "set puppet.environments in bridge.yaml"},
	{"puppet_hiera_datadir", "name the folder in the repository's hiera.yaml, or as secrets.dir"},
	{"mgmt_hieradata", "name the folder as secrets.dir in bridge.yaml"},
	{"mgmt_puppet_module_dir", "list the folder under puppet.modules in bridge.yaml"},
	{"puppet_logdest", "read the host's log with bridge logs"},
	{"puppet_report_as", "read reports with bridge status and bridge facts"},
	{"puppet_server", "there is no server"},
	{"puppetdb", "read reports with bridge status and bridge facts"},
}

// WarnReplaced names the variables that a host has and that do nothing. The role's
// defaults do not count, since the published role sets most of them.
func (r Role) WarnReplaced(g *site.Generation, play site.MatchedPlay, h *inventory.Host) {
	scope := g.Scope(play)
	seen, _ := scope.Host(h) // the site reports an error
	for _, v := range replaced {
		if name := v[0]; r.Vars[name] != nil || seen.Vars[name] != nil {
			g.Warn("the variable " + name + " of Ansible's puppet role has no effect; " + v[1] + ", and remove it from " + r.PlaceOf(scope, h, name))
		}
	}
}

// switches are the variables that told the role what to copy and configure. Each has
// a function that returns advice if bridge does something else than a value asks for.
var switches = map[string]func(cfg *config.Config, h *inventory.Host, value string) site.Unread{
	"copy_hieradata": func(cfg *config.Config, h *inventory.Host, value string) site.Unread {
		if !ansiblecfg.IsFalse(value) && cfg.Secrets.Dir == "" {
			return site.Unread{Wrong: true, Advice: "hosts get private Hiera data only from secrets.dir, which is not set; name the data's folder there, or remove copy_hieradata if there is none"}
		}
		return adviseIf(ansiblecfg.IsFalse(value) && (!h.Local || cfg.Secrets.Dir == ""),
			"a host always gets its files of secrets.dir, and never uses Hiera data that it already has; make sure that secrets.dir holds what it needs, and remove copy_hieradata")
	},
	"copy_puppet": func(_ *config.Config, h *inventory.Host, value string) site.Unread {
		return adviseIf(ansiblecfg.IsFalse(value) && !h.Local, "a host always gets the bastion's code, and never applies a copy that it already has; make sure that the two agree, and remove copy_puppet")
	},
	"manage_config": func(_ *config.Config, _ *inventory.Host, value string) site.Unread {
		return adviseIf(!ansiblecfg.IsFalse(value), "bridge passes its settings to Puppet, and writes no puppet.conf or hiera.yaml on a host; manage those with Puppet if anything else needs them, and remove manage_config")
	},
	"manifest_base": func(cfg *config.Config, _ *inventory.Host, value string) site.Unread {
		base, _ := os.Stat(value)
		agrees := slices.ContainsFunc([]string{cfg.Puppet.Environments, cfg.Puppet.Code, filepath.Dir(cfg.Puppet.Code)}, func(dir string) bool {
			info, _ := os.Stat(dir)
			return filepath.IsAbs(dir) && (dir == filepath.Clean(value) || os.SameFile(info, base))
		})
		return adviseIf(!agrees, "hosts get the code that bridge.yaml names, which is in another folder; correct puppet.code or puppet.environments, or remove manifest_base")
	},
	"futureparser": func(*config.Config, *inventory.Host, string) site.Unread {
		return adviseIf(true, "since Puppet 4 the future parser is the only one; remove futureparser")
	},
}

var switchNames = slices.Sorted(maps.Keys(switches))

func adviseIf(differs bool, advice string) (u site.Unread) {
	if differs {
		u.Advice = advice
	}
	return u
}

// Unread returns what a play with the role asks for a host, and bridge does not do.
func (r Role) Unread(g *site.Generation, play site.MatchedPlay, h *inventory.Host) []site.Unread {
	seen, _ := g.Scope(play).Host(h) // the site reports an error
	layered := seen.Layered(r.Defaults, r.Vars)
	unread := g.UnreadLogin(seen, layered, r.Dir)
	unread = append(unread, r.unmerged(g, play, seen)...)
	secret := g.SecretSettings(play, h, switchNames)
	for _, name := range switchNames {
		value, place := layered.Var(name), r.Dir
		inSecrets := slices.IndexFunc(secret, func(s inventory.Setting) bool { return s.Name == name })
		switch param, isParam := play.Ansible.Params[name]; {
		case isParam:
			value, place = text(param), play.Source
		case r.Vars[name] != nil:
		case inSecrets >= 0:
			value, place = text(secret[inSecrets].Value), secret[inSecrets].File
		case seen.Var(name) != h.Var(name):
			place = play.VarsFolders()
		case h.Vars[name] != nil:
			place = InInventory
		case ansiblecfg.IsFalse(value): // the published role's defaults turn each switch off
			continue
		}
		if u := switches[name](g.Live().Config, h, value); value != "" && u.Advice != "" {
			u.Name, u.Place = name, place
			unread = append(unread, u)
		}
	}
	return unread
}

// unmerged returns the mappings that both the role and a host have, if Ansible merged such pairs.
func (r Role) unmerged(g *site.Generation, play site.MatchedPlay, h *inventory.Host) (unread []site.Unread) {
	if !slices.ContainsFunc(g.AnsibleConfigs(play), (*ansiblecfg.Config).MergesMappings) {
		return nil
	}
	for name, own := range h.Vars {
		if isMapping(own) && (isMapping(r.Defaults[name]) || isMapping(r.Vars[name])) {
			unread = append(unread, site.Unread{
				Name: "some keys of " + name, Place: r.Dir + " or the host's variables", Wrong: r.Vars[name] != nil && slices.Contains(config.PuppetVariables, name),
				Advice: "bridge replaces a mapping that is set twice, whatever hash_behaviour says; write all of its keys in the place that wins",
			})
		}
	}
	return unread
}

func isMapping(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

func text(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
