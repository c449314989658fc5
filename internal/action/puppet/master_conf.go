package puppet

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/site"
	"bridge/internal/textfile"
)

// A masterConf is a puppet.conf, as a master read it.
type masterConf struct {
	file     string
	settings map[string]string
}

// readMasterConf reads the puppet.conf of a folder. It need not exist, since the bastion need not have been the master.
func readMasterConf(confdir, codedir string) masterConf {
	c := masterConf{filepath.Join(confdir, "puppet.conf"), map[string]string{}}
	text, _ := textfile.Read(c.file)
	sections, section := map[string]map[string]string{"main": {}, "master": {}, "server": {}}, "main"
	for _, line := range textfile.Lines(c.file, text) {
		key, value, isSetting := strings.Cut(line, "=")
		if strings.HasPrefix(line, "[") {
			section, _, _ = strings.Cut(strings.TrimLeft(line, "[ "), "]")
			section = strings.TrimSpace(section)
		} else if isSetting && sections[section] != nil {
			sections[section][strings.TrimSpace(key)] = strings.Trim(value, " \t\"'")
		}
	}
	for _, name := range []string{"main", "master", "server"} {
		maps.Copy(c.settings, sections[name])
	}
	c.settings["confdir"], c.settings["codedir"] = confdir, codedir // where they are on the bastion
	return c
}

// expand fills in the settings that a value names.
func (c masterConf) expand(value string) string {
	return os.Expand(value, func(name string) string { return cmp.Or(c.settings[name], "$"+name) })
}

// folders returns those of a setting that is a list of paths.
func (c masterConf) folders(name string) []string {
	dirs := filepath.SplitList(c.expand(c.settings[name]))
	for i, dir := range dirs {
		dirs[i] = filepath.Clean(dir)
	}
	return dirs
}

const setOnHosts = "a host now applies a catalog that the master would refuse, so move the line to [main] in each host's puppet.conf"

// compilerSettings change a catalog, or whether it compiles, if they have one of some values.
var compilerSettings = []struct {
	name   string
	values []string
	remedy string
}{
	{"strict_variables", []string{"true"}, setOnHosts},
	{"strict", []string{"error"}, setOnHosts},
	{"strict_hostname_checking", []string{"false"}, "a node block now matches only a whole certname, so write each name in full, and remove the line"},
	{"disable_per_environment_manifest", []string{"true"}, "the manifest of environment.conf now counts, so set puppet.manifest in bridge.yaml, and remove the line"},
	{"data_binding_terminus", []string{"none"}, "classes now take their parameters from Hiera, so remove the keys that they must not see, and then the line"},
	{"environment_data_provider", []string{"function", "hiera"}, "give each environment a hiera.yaml of version 5, and remove the line"},
}

// packagedModules are the folders of Puppet's packages, which a module path often names and which are often missing.
var packagedModules = []string{"/opt/puppetlabs/puppet/modules", "/opt/puppetlabs/puppet/vendor_modules", "/usr/share/puppet/modules"}

// warnMasterSettings names the settings of a master's puppet.conf without which
// hosts would get another catalog, and no error.
func warnMasterSettings(g *site.Generation, c masterConf) {
	warn := func(name, remedy string) {
		g.Warn(fmt.Sprintf("%s sets %s = %s, and bridge does not read that file; %s", c.file, name, c.settings[name], remedy))
	}
	switch terminus := c.settings["node_terminus"]; {
	case g.Puppet.ENC != "", terminus == "", terminus == "plain":
	case terminus == "exec":
		warn("external_nodes", "name the program as puppet.enc in bridge.yaml, or hosts lose the classes that it gives")
	default:
		warn("node_terminus", "set puppet.enc in bridge.yaml to a program that prints each host's classes")
	}
	manifest := c.settings["default_manifest"]
	if manifest != "" && filepath.Clean(manifest) != "manifests" && g.Puppet.Manifest == "" {
		warn("default_manifest", "give its path within the control repository as puppet.manifest in bridge.yaml")
	}
	if c.settings["trusted_external_command"] != "" {
		warn("trusted_external_command", "$trusted['external'] is empty, so give that data as the play's facts or the ENC's parameters")
	}
	for _, s := range compilerSettings {
		if slices.Contains(s.values, strings.ToLower(c.settings[s.name])) {
			warn(s.name, s.remedy)
		}
	}
	for _, name := range []string{"basemodulepath", "vendormoduledir"} {
		for _, dir := range c.folders(name) {
			if c.mayHoldModules(dir) && !slices.Contains(g.Puppet.Modules, dir) {
				warn(name, fmt.Sprintf("add %s to puppet.modules in bridge.yaml, or hosts use only the modules that they have installed", dir))
			}
		}
	}
	for _, dir := range c.folders("environmentpath") {
		if dir != filepath.Join(c.settings["codedir"], "environments") {
			warn("environmentpath", fmt.Sprintf("hosts do not get the environments in %s, so deploy them beside the others, and remove the line", dir))
		}
	}
}

// mayHoldModules reports whether a master may have had modules in a folder. One
// that is missing may not have been copied to the bastion.
func (c masterConf) mayHoldModules(dir string) bool {
	if dir == filepath.Join(c.settings["codedir"], "modules") {
		return false // warnMasterLeftovers names it
	}
	modules, err := os.ReadDir(dir)
	return len(modules) > 0 || err != nil && !slices.Contains(packagedModules, dir)
}
