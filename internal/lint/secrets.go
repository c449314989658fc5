package lint

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/inspect"
	"bridge/internal/secrets"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

func (l *linter) secrets() {
	store, err := l.OpenSecrets()
	if l.failed(err) {
		return
	}
	for _, problem := range store.Problems() {
		l.failed(problem)
	}
	for _, warning := range l.Fleet.Undecrypted() {
		l.Warn(warning)
	}
	if unmasked := store.Unmasked(); len(unmasked) > 0 {
		l.Warn(fmt.Sprintf("the secrets folder has too many large files to mask them all in every run, so these are masked only in a run that sends them: %s; remove those that no play sends", plain.Some(unmasked)))
	}
	l.warnOfUnreadSecrets()
	hosts := l.Fleet.Hosts()
	if l.reached[inventory.Localhost] {
		hosts = append(hosts, l.Fleet.Host(inventory.Localhost))
	}
	sources, err := inspect.SentFiles(l.Generation, l.engines)
	if l.failed(err) {
		return // a playbook that cannot be read may send any file, so none is known to be unused
	}
	if len(hosts) == 0 {
		return // that has a warning of its own
	}
	sent := slices.Concat(slices.Collect(maps.Values(sources))...)
	for _, name := range store.Unreceived(hosts) {
		if slices.Contains(sent, name) || l.isInventorySource(name) {
			continue
		}
		remedy := "correct its name, or remove it"
		if owner := l.likelyOwner(name); owner != "" {
			remedy = fmt.Sprintf("did you mean %q?", owner)
		}
		l.Warn(fmt.Sprintf("no host receives the secret file %s; %s", name, remedy))
	}
}

// isInventorySource reports whether a file of the secrets folder is there to give
// hosts and groups, as when that folder is also the inventory's.
func (l *linter) isInventorySource(name string) bool {
	owner, _ := secrets.Owner(name)
	return owner == "" && slices.ContainsFunc(l.Inventory.Sources, func(source string) bool {
		within, err := filepath.Rel(source, filepath.Join(l.Secrets.Dir, name))
		return err == nil && filepath.IsLocal(within)
	})
}

// warnOfUnreadSecrets reports a folder called secrets beside bridge.yaml, as bridge init writes it, if secrets.dir is not set.
func (l *linter) warnOfUnreadSecrets() {
	if l.Secrets.Dir != "" {
		return
	}
	dir := l.Abs("secrets")
	owners := func(entry os.DirEntry) bool { return entry.Name() == "host_vars" || entry.Name() == "group_vars" }
	entries, _ := os.ReadDir(dir) // most sites have no such folder
	if slices.ContainsFunc(entries, owners) {
		l.Warn(dir + " is not read, so no host receives its secrets; set secrets.dir to it, or remove it")
	}
}
