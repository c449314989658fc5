package puppet

import (
	"io/fs"
	"path"

	"bridge/internal/code/bundle"
	"bridge/internal/remote"
)

// sentWithJob is the folder among a job's secrets for the parts of the code that only some hosts
// get. The tree has a symlink in place of each, which leads nowhere on the other hosts.
const sentWithJob = ".code"

func linkToJob(name string) string { return path.Join(remote.SecretsDir, sentWithJob, name) }

// modules returns the folder of each module in the shipped tree.
func (e *environment) modules() []string {
	var found []string
	seen := map[string]bool{}
	for _, dir := range e.moduleFolders {
		entries, _ := fs.ReadDir(e.tree, dir)
		for _, module := range entries {
			if !seen[module.Name()] { // the first of a name hides the others
				seen[module.Name()] = true
				found = append(found, path.Join(dir, module.Name()))
			}
		}
	}
	return found
}

// pluginTree returns what a host keeps of code that is compiled on the bastion: what an agent took from its master.
func (e *environment) pluginTree() (*bundle.Snapshot, error) {
	keep, links := []string{"code/metadata.json"}, map[string]string{} // naming metadata.json keeps its folder, even if that file is absent
	for _, module := range e.modules() {
		keep = append(keep, module+"/lib", module+"/facts.d", module+"/metadata.json")
		for _, forDeferred := range []string{"/functions", "/types", "/templates", "/files"} {
			if e.snapshot.Follow(module + forDeferred).Mode.IsDir() {
				links[e.snapshot.Follow(module).Path+forDeferred] = linkToJob(module + forDeferred)
			}
		}
	}
	return e.snapshot.Derive(keep, links)
}
