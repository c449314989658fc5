package puppet

import (
	"embed"
	"path"
	"regexp"

	"bridge/internal/remote"
)

//go:embed host
var hostFiles embed.FS

var commentLine = regexp.MustCompile(`(?m)^\s*#.*\n`)

// hostFile returns a file of the folder host. It travels with every job, so it
// goes without its comments.
func hostFile(name string) remote.File {
	data, err := hostFiles.ReadFile(path.Join("host", name))
	if err != nil {
		panic(err)
	}
	return remote.File{Name: name, Data: commentLine.ReplaceAll(data, nil)}
}

var (
	settingScript = string(hostFile("setting.sh").Data)
	applyScript   = string(hostFile("apply.sh").Data)

	factsTerminus    = hostFile("lib/puppet/indirector/facts/bridge_facts.rb")
	questionTerminus = hostFile("lib/puppet/indirector/catalog/bridge_question.rb")
	// eyamlLibrary is all that Puppet's eyaml_lookup_key requires of the gem.
	eyamlLibrary = []remote.File{
		hostFile("lib/hiera/backend/eyaml/parser/parser.rb"),
		{Name: "lib/hiera/backend/eyaml/encryptor.rb"},
		{Name: "lib/hiera/backend/eyaml/options.rb"},
		{Name: "lib/hiera/backend/eyaml/utils.rb"},
	}
)
