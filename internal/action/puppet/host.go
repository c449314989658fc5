package puppet

import (
	"embed"
	"path"
	"regexp"

	"bridge/internal/remote"
)

//go:embed host
var hostFiles embed.FS

var commentsAndIndentation = regexp.MustCompile(`(?m)^\s*(#.*\n\s*)*`)

// hostFile returns a file of the folder host. It travels with every job, so it
// goes without its comments and indentation.
func hostFile(name string) remote.File {
	data, err := hostFiles.ReadFile(path.Join("host", name))
	if err != nil {
		panic(err)
	}
	return remote.File{Name: name, Data: commentsAndIndentation.ReplaceAll(data, nil)}
}

var (
	settingScript = string(hostFile("setting.sh").Data)
	applyScript   = string(hostFile("apply.sh").Data)

	factsTerminus    = hostFile("lib/puppet/indirector/facts/bridge_facts.rb")
	inputsLibrary    = hostFile("lib/bridge_inputs.rb")
	masterLibrary    = hostFile("lib/bridge_master.rb")
	schedulesLibrary = hostFile("lib/bridge_schedules.rb")
	questionTerminus = hostFile("lib/puppet/indirector/catalog/bridge_question.rb")
	// storeconfigsTermini take the place of PuppetDB's.
	storeconfigsTermini = []remote.File{
		hostFile("lib/puppet/indirector/catalog/bridge.rb"),
		hostFile("lib/puppet/indirector/facts/bridge.rb"),
		hostFile("lib/puppet/indirector/resource/bridge.rb"),
	}
	// eyamlLibrary holds the files of hiera-eyaml that Puppet's eyaml_lookup_key loads.
	eyamlLibrary = []remote.File{
		hostFile("lib/hiera/backend/eyaml/parser/parser.rb"),
		{Name: "lib/hiera/backend/eyaml/encryptor.rb"},
		{Name: "lib/hiera/backend/eyaml/options.rb"},
		{Name: "lib/hiera/backend/eyaml/utils.rb"},
	}
)
