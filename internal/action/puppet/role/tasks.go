package role

import (
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/yaml11"
)

// publishedTasks are the names of the tasks of OpenDev's puppet role, by module. They
// copy code and data, apply Puppet and post its report, which bridge does by itself.
var publishedTasks = map[string][]string{
	"set_fact": {
		"Set puppet conf dir", "Set puppet code dir", "Enable puppet environments explicitly for puppet 3", "Set puppet version fact",
		"Set management server puppet version fact", "Set management server hieradata var", "Set hieradata var", "set log filename",
		"Set management server puppet module dir to user-defined path", "Set management server puppet module dir",
		"Set puppet module dir to user-defined path", "Set puppet module dir",
	},
	"file": {
		"symlink hiera config files together", "create environment directory", "ensure hiera directory", "Ensure target directory exists",
		"ensure hieradata manifest link is present", "create reports directory",
	},
	"template":                   {"Create puppet.conf from template", "Create hiera.yaml from template", "create environment.conf from template"},
	"shell":                      {"Get management server puppet version", "Get puppet version", "find logs", "syslog puppet output on localhost"},
	"fail":                       {"Sanity check management server puppet version", "Sanity check puppet version"},
	"synchronize":                {"copy puppet modules", "copy system puppet modules", "copy manifest puppet modules", "fetch file"},
	"include_vars":               {"Load management version-specific variables", "Load version-specific variables"},
	"include":                    {"setup config files"},
	"include_tasks":              {"setup config files"},
	"copy":                       {"copy hiera files"},
	"puppet":                     {"run puppet"},
	"puppet_get_hiera_file_list": {"make file list"},
	"puppet_get_version":         {"check puppet version"},
	"puppet_post_puppetdb":       {"post facts"},
}

const moveWork = "bridge applies Puppet itself, and would not run this %s of the role; move its work into a run or files play, " +
	"and then remove it, or write the play with puppet: in place of roles:"

// checkWork refuses a role that does more than the published one.
func checkWork(dir string) error {
	for _, file := range mainFiles(dir, "meta") {
		root, err := yaml11.Read(file)
		if err != nil {
			return err
		}
		if dependencies := root.Get("dependencies"); !dependencies.IsEmpty() {
			return dependencies.Errorf(moveWork, "dependency")
		}
	}
	// The published role includes its other files, so those count too.
	files := append(mainFiles(dir, "tasks"), yamlFiles(filepath.Join(dir, "tasks"))...)
	for _, file := range files {
		root, err := yaml11.Read(file)
		if err == nil {
			err = checkTasks(root)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkTasks(list *yaml11.Node) error {
	if list.Kind != yaml11.List && list.Kind != yaml11.Null { // as is a file from ansible-vault
		return list.Errorf(moveWork, "file")
	}
	for _, task := range list.Items {
		known := false
		for _, p := range task.Pairs {
			switch key := p.Key.Text[strings.LastIndex(p.Key.Text, ".")+1:]; {
			case key == "block" || key == "rescue" || key == "always":
				if err := checkTasks(p.Value); err != nil {
					return err
				}
				known = true
			case key == "notify":
				return p.Key.Errorf(moveWork, "handler")
			case key == "debug", slices.Contains(publishedTasks[key], task.Get("name").Text):
				known = true
			}
		}
		if !known {
			return task.Errorf(moveWork, "task")
		}
	}
	return nil
}
