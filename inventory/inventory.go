// Package inventory gathers hosts from clouds and files, applies the group
// rules, and says which hosts are disabled.
package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/clouds"
	"bridge/groups"
	"bridge/internal/system/filestamp"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
)

// Options say where hosts come from.
type Options struct {
	Clouds          *clouds.Config // nil for a static fleet
	CacheDir        string         // where regions' listings are kept; none if empty
	CacheTTL        time.Duration  // how long a listing is reused
	MaxStale        time.Duration  // how old a listing may stand in for a region that is down
	Refresh         bool           // ask the clouds even within CacheTTL
	Offline         bool           // ask no cloud, run no script and save nothing: use the last listings, however old
	Sources         []string       // files or folders, in order
	Emergency       string         // the emergency file, which must exist if named
	GeneratedGroups string         // the output of WriteGroups, never read as a source
	MachinesFile    string         // keeps the machines that are disabled, so that they stay so when renamed; none if empty
	Jump            string         // the jump hosts of a host without bridge_jump
	Warn            func(string)   // receives what is odd but no error; may be nil

	// CloudOptions are what a file for Ansible's OpenStack plugin adds its own to.
	// The clouds of such files are listed in place of Clouds.
	CloudOptions   clouds.Options
	Dir            string          // where scripts run, and where a relative clouds_yaml_path starts
	ScriptTimeout  time.Duration   // for all calls of one script; a minute if zero
	ScriptMaxStale time.Duration   // how old an output may stand in for a script that fails
	NoteOffline    bool            // write MachinesFile even when Offline
	Vault          Vault           // nil if there is no password for ansible-vault
	Secret         func(...string) // receives each value that must be masked; may be nil
	DistrustClaims bool            // a server's metadata and tags bring it no variable from the vault
	// Needed are the variables that the caller reads from Host.Vars. It is an error if one is a
	// !vault value that cannot be decrypted. Any other fails only where it is used.
	Needed []string
	// DecryptAge decrypts the key of a sops file in group_vars or host_vars. It may be nil.
	DecryptAge func([]byte) ([]byte, error)
	// MergingConfig is the ansible.cfg that sets hash_behaviour to merge, if one does.
	// bridge always replaces a mapping, so it warns wherever Ansible would merge two.
	MergingConfig string

	// Endpoint says where a login to a host goes, if its variables alone do not.
	// It is asked about every host only when some are disabled, and must be safe for concurrent use.
	Endpoint func(*Host) (address, port, jump string)
}

// An Inventory is the fleet at one moment. It is safe for concurrent use.
type Inventory struct {
	opts         Options
	listings     []listing
	clouds       *clouds.Config // of the listings
	cloudsKey    string         // what the sources said of the clouds when they were listed
	scripts      []Region
	outputs      map[string]*savedScript
	stamps       filestamp.Set // of the files that it was read from
	locked       []lockedFile
	hosts        map[string]*Host // localhost included
	rules        *groups.Graph    // what the clouds and the sources say
	graph        *groups.Graph    // rules, with the emergency file's hosts in the group disabled
	unclaimed    *builder         // the same files without what servers claim; nil if none claims anything
	disableRules []disableRule    // the sources' rules that disable
	origins      map[string][]string
	layers       *builder // where the variables came from, for Overlay
	at           func() map[endpoint][]*Host
	addresses    addressBook
	byMachine    func() map[string][]*Host

	mu        sync.Mutex
	emergency reading // the last one
	watch     watch
}

// Load lists the clouds and reads the sources and the emergency file.
func Load(ctx context.Context, opts Options) (*Inventory, error) {
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	return (&Inventory{opts: opts, cloudsKey: "not listed yet"}).ReloadContext(ctx)
}

// Reload is ReloadContext with a context that never ends.
func (inv *Inventory) Reload() (*Inventory, error) { return inv.ReloadContext(context.Background()) }

// Clouds returns the clouds that were listed, or nil for a static fleet.
func (inv *Inventory) Clouds() *clouds.Config { return inv.clouds }

// ReloadContext returns an Inventory of the files and the scripts as they are now, which is
// inv itself if nothing has changed. It keeps the cloud listings, unless the files ask for other ones.
func (inv *Inventory) ReloadContext(ctx context.Context) (*Inventory, error) {
	opts := inv.opts
	if opts.Secret == nil {
		opts.Secret = func(...string) {}
	}
	if len(inv.outputs) == 0 && inv.stamps.Unchanged() {
		return inv, nil
	}
	src, err := readSources(ctx, opts)
	if err != nil {
		return nil, err
	}
	if len(inv.outputs) > 0 && maps.EqualFunc(inv.outputs, src.outputs, sameOutput) && inv.stamps.Unchanged() {
		return inv, nil
	}
	next := &Inventory{opts: opts, listings: inv.listings, clouds: inv.clouds, cloudsKey: src.cloudsKey(), scripts: src.scripts}
	if next.cloudsKey != inv.cloudsKey {
		next.clouds, next.listings, err = src.listClouds(ctx)
		if err != nil {
			return nil, err
		}
	}
	b := newBuilder(src, inv.opts.Warn)
	if err := b.build(next.listings); err != nil {
		return nil, err
	}
	next.unclaimed, err = b.markCloudGroups(next.listings)
	if err == nil && next.unclaimed != nil && opts.DistrustClaims {
		err = b.withholdClaimedSecrets(next.unclaimed)
	}
	if err != nil {
		return nil, err
	}
	next.hosts, next.rules, next.disableRules, next.origins, next.locked = b.hosts, b.graph, b.disableRules, b.origins, src.locked
	next.layers = b.layers()
	next.addresses = opts.addressBook(next.hosts)
	next.byMachine = sync.OnceValue(next.indexMachines)
	next.at = sync.OnceValue(func() map[endpoint][]*Host {
		at, _ := byEndpoint(next.reachable(), next.endpointOf)
		return at
	})
	inv.mu.Lock()
	next.emergency.hosts = maps.Clone(inv.emergency.hosts)
	inv.mu.Unlock()
	maps.DeleteFunc(next.emergency.hosts, func(id string, _ *Disabling) bool { return next.hosts[id] == nil })
	src.stamps.Add(opts.Emergency)
	src.stamps.Add(opts.MachinesFile)
	next.stamps, next.outputs = src.stamps, src.outputs
	disabled, err := next.emergencyHosts()
	if err != nil {
		return nil, err
	}
	next.warnOfSharedAddresses(disabled)
	next.graph = next.rules.With(disabledGroup, sortedKeys(disabled))
	return next, nil
}

// Hosts returns every host, disabled ones included, in Ansible's order.
func (inv *Inventory) Hosts() []*Host { return inv.lookup(inv.graph.Members(groups.All)) }

// Host returns the host with an ID, or nil.
func (inv *Inventory) Host(id string) *Host { return inv.hosts[id] }

// Origins returns the IDs of the hosts that each region and each source lists.
// A region is called "cloud NAME, region NAME", and a source by its path. What
// only disables hosts does not count. Treat the result as read-only.
func (inv *Inventory) Origins() map[string][]string { return inv.origins }

// Select returns the hosts that a pattern matches, in Ansible's order and
// disabled ones included. A term @FILE stands for the terms in that file. It
// warns of each term that matches nothing. The caller may modify the slice.
//
// The term disabled includes the hosts of the emergency file, but !disabled
// does not exclude them: they may be enabled at any moment, and must then
// still belong to the plays that they belonged to. Ask Disabled.
func (inv *Inventory) Select(pattern string) ([]*Host, error) {
	pattern, err := includeFiles(pattern)
	if err != nil {
		return nil, err
	}
	p, err := groups.ParsePattern(pattern)
	if err != nil {
		return nil, err
	}
	selected, err := inv.graph.Select(p)
	var hinted hints
	for _, term := range selected.Unmatched {
		if !disables(term) {
			inv.opts.Warn(hinted.matchesNothing(term, inv.graph.Names))
		}
	}
	for _, term := range selected.Ambiguous {
		inv.opts.Warn(fmt.Sprintf("%q is both a host and a group, so a pattern may not mean what it seems to; rename one", term))
	}
	return inv.lookup(selected.Hosts), err
}

// Find returns the hosts that a name stands for in the emergency file: in any
// letter case, or as a short name, an address, a UUID or a group. Failing
// that, it returns the disabled hosts that used to have the name. None is an error.
func (inv *Inventory) Find(name string) ([]*Host, error) {
	p, err := groups.ParsePattern(name)
	if err != nil {
		return nil, err
	}
	selected, err := inv.addresses.selectToDisable(inv.rules, p)
	if err == nil && len(selected.Hosts) == 0 {
		if renamed := inv.formerly(name); renamed != nil {
			return renamed, nil
		}
		err = fmt.Errorf("%q matches no host; %s", name, suggest.Or(name, inv.rules.Names(), "bridge hosts --all lists them"))
	}
	return inv.lookup(selected.Hosts), err
}

// Spell returns an operator's pattern with the full name in place of each name
// that matches nothing as it stands, but by which Find knows one host. A short
// name of several hosts is an error.
func (inv *Inventory) Spell(pattern string) (string, error) {
	listed, err := includeFiles(pattern)
	if err != nil {
		return "", err
	}
	p, err := groups.ParsePattern(listed)
	if err != nil {
		return "", err
	}
	changed := false
	spelt := p.Renamed(func(name string) string {
		if inv.hosts[name] != nil || inv.graph.HasGroup(name) || disables(name) {
			return name
		}
		hosts := inv.known(name)
		switch {
		case len(hosts) == 0 || inGroup(hosts[0], name) || hosts[0].Name == name:
			return name
		case len(hosts) > 1:
			err = fmt.Errorf("%s stands for %d hosts; name one of %s", name, len(hosts), plain.Clip(strings.Join(idsOf(hosts), ", "), 400))
		}
		changed = true
		return hosts[0].ID
	})
	if !changed {
		return pattern, nil
	}
	return spelt.String(), err
}

// known is Find for one plain name, without the cost of a suggestion.
func (inv *Inventory) known(name string) []*Host {
	if p, err := groups.ParsePattern(name); err == nil {
		if selected, _ := inv.rules.SelectGenerously(p); len(selected.Hosts) > 0 {
			return inv.lookup(selected.Hosts)
		}
	}
	return inv.formerly(name)
}

// Memberships returns why a host is in each of its Groups.
func (inv *Inventory) Memberships(h *Host) []groups.Membership { return inv.rules.GroupsOf(h.ID) }

// hints counts the searches for a similar name. Each visits every host, so there are at most maxHints.
type hints int

const maxHints = 20

// matchesNothing returns the warning for a term, with a similar name for the first maxHints terms.
func (n *hints) matchesNothing(term string, names func() []string) string {
	var known []string
	*n++
	if *n <= maxHints {
		known = names()
	}
	return fmt.Sprintf("%q matches no host or group; %s", term, suggest.Or(term, known, "correct or remove it"))
}

func includeFiles(pattern string) (string, error) {
	terms := strings.Split(pattern, ",")
	for i, term := range terms {
		file, ok := strings.CutPrefix(strings.TrimSpace(term), "@")
		if !ok {
			continue
		}
		text, err := textfile.Read(file)
		if err != nil {
			return "", fmt.Errorf("cannot read a list of hosts: %w; correct the name after the @", err)
		}
		var lines []string
		for _, line := range textfile.Lines(file, text) {
			line, _ = cutComment(line)
			if line != "" {
				lines = append(lines, line)
			}
		}
		if len(lines) == 0 {
			return "", fmt.Errorf("%s lists no host; write one a line", file)
		}
		terms[i] = strings.Join(lines, ",")
	}
	return strings.Join(terms, ","), nil
}

func (inv *Inventory) lookup(ids []string) []*Host {
	hosts := make([]*Host, len(ids))
	for i, id := range ids {
		hosts[i] = inv.hosts[id]
	}
	return hosts
}

func sortedKeys[V any](m map[string]V) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func idsOf(hosts []*Host) []string {
	ids := make([]string, len(hosts))
	for i, h := range hosts {
		ids[i] = h.ID
	}
	return ids
}
