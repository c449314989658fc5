package puppet

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/site"
	"bridge/internal/textfile"
)

// warnMasterLeftovers warns of the global modules, Hiera data and settings that a
// master keeps beside its environments, unless bridge.yaml takes their place.
func warnMasterLeftovers(g *site.Generation) {
	environments := cmp.Or(g.Puppet.Environments, filepath.Dir(g.Puppet.Code))
	if filepath.Base(environments) != "environments" {
		return
	}
	codedir := filepath.Dir(environments)
	modules := filepath.Join(codedir, "modules")
	installed, _ := os.ReadDir(modules)
	if len(installed) > 0 && !slices.Contains(g.Puppet.Modules, modules) {
		g.Warn(fmt.Sprintf("a master gives every environment the modules in %s, and they are not shipped; add the folder to puppet.modules, or remove it", modules))
	}
	warnGlobalHiera(g, filepath.Join(codedir, "hiera.yaml"))
	// The master's confdir is above codedir in Debian's packages, and beside it in Puppet's own.
	for _, confdir := range []string{filepath.Dir(codedir), filepath.Join(codedir, "../puppet")} {
		file := filepath.Join(confdir, "puppet.conf")
		settings, _ := environmentConf(file) // the bastion need not have been the master
		warnMasterSettings(g, file, settings)
		dirs := map[string]string{"confdir": confdir, "codedir": codedir}
		warnGlobalHiera(g, os.Expand(cmp.Or(settings["hiera_config"], "$confdir/hiera.yaml"), func(name string) string { return dirs[name] }))
	}
}

// warnMasterSettings names the settings of a master's puppet.conf without which
// hosts would get another catalog, and no error.
func warnMasterSettings(g *site.Generation, file string, settings map[string]string) {
	warn := func(name, remedy string) {
		g.Warn(fmt.Sprintf("%s sets %s = %s, and bridge does not read that file; %s", file, name, settings[name], remedy))
	}
	switch terminus := settings["node_terminus"]; {
	case g.Puppet.ENC != "", terminus == "", terminus == "plain":
	case terminus == "exec":
		warn("external_nodes", "name the program as puppet.enc in bridge.yaml, or hosts lose the classes that it gives")
	default:
		warn("node_terminus", "set puppet.enc in bridge.yaml to a program that prints each host's classes")
	}
	manifest := settings["default_manifest"]
	if manifest != "" && filepath.Clean(manifest) != "manifests" && g.Puppet.Manifest == "" {
		warn("default_manifest", "give its path within the control repository as puppet.manifest in bridge.yaml")
	}
	if settings["trusted_external_command"] != "" {
		warn("trusted_external_command", "$trusted['external'] is empty, so give that data as the play's facts or the ENC's parameters")
	}
}

// warnGlobalHiera warns if a master's global hiera.yaml leads to data.
func warnGlobalHiera(g *site.Generation, file string) {
	if g.Puppet.HieraConfig != "" {
		return
	}
	text, _ := textfile.Read(file)
	for _, l := range readHierarchy(file, text, "") {
		datadir := within(filepath.Dir(file), fixedFolder(environmentVariable.ReplaceAllLiteralString(l.datadir, defaultEnvironment)+"/"))
		if isFolder(datadir) && datadir != g.Secrets.Dir {
			g.Warn(fmt.Sprintf("%s is a master's global layer of Hiera, and bridge does not read it or its data in %s; "+
				"move its levels to the top of the control repository's hiera.yaml, or name the data as secrets.dir", file, datadir))
		}
	}
}
