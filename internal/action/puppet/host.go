package puppet

import (
	"embed"
	"io/fs"
	"path"
	"regexp"

	"bridge/internal/action/puppet/hooks"
	"bridge/internal/remote"
)

//go:embed host
var hostFiles embed.FS

var commentsAndIndentation = regexp.MustCompile(`(?m)^\s*(#.*\n\s*)*`)

// forJob returns a file that travels to hosts, without its comments and indentation.
func forJob(folder fs.FS, name string) []byte {
	data, err := fs.ReadFile(folder, name)
	if err != nil {
		panic(err)
	}
	return commentsAndIndentation.ReplaceAll(data, nil)
}

// library returns Ruby files of the folder host/lib, and then some of package hooks.
func library(own []string, shared ...string) (files []remote.File) {
	for _, name := range own {
		name = path.Join("lib", name+".rb")
		files = append(files, remote.File{Name: name, Data: forJob(hostFiles, "host/"+name), Fixed: true})
	}
	for _, name := range shared {
		files = append(files, remote.File{Name: "lib/bridge/" + name + ".rb", Data: forJob(hooks.Files, name+".rb"), Fixed: true})
	}
	return files
}

var (
	settingScript = string(forJob(hostFiles, "host/setting.sh"))
	applyScript   = string(forJob(hostFiles, "host/apply.sh"))

	commonHooks = library([]string{
		"puppet/indirector/facts/bridge_facts", "bridge/job", "bridge/settings", "bridge/schedules", "bridge/audits", "bridge/agent", "bridge/fact_scripts", "bridge/drift", "bridge/values",
	}, "bridge", "speed", "watch", "inputs", "plain")
	hooksForHost    = library([]string{"puppet/indirector/catalog/bridge_host", "bridge/withheld"}, "compile", "sources", "machine", "place")
	hooksForBastion = library([]string{"puppet/indirector/catalog/bridge_bastion", "bridge/files"})
)
