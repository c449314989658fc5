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
		conf := readMasterConf(confdir, codedir)
		warnMasterSettings(g, conf)
		warnGlobalHiera(g, conf.expand(cmp.Or(conf.settings["hiera_config"], "$confdir/hiera.yaml")))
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
