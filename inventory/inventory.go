// Package inventory gathers hosts from clouds and files, applies the group
// rules, and says which hosts are disabled.
//
// Load parses every source (sources.go), lists the clouds (regions.go), and builds
// the hosts and groups from both (build.go). The emergency file is not part of that
// building: it is read again whenever it changes (reading.go).
package inventory

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"bridge/clouds"
	"bridge/groups"
	"bridge/internal/ansible/vars"
	"bridge/internal/system/filestamp"
	"bridge/inventory/internal/emergency"
	"bridge/inventory/internal/listing"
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
	Warn            func(string)   // receives warnings; may be nil

	// CloudOptions are the defaults for any source that is a file for Ansible's OpenStack
	// plugin. If there are such files, their clouds are listed in place of Clouds.
	CloudOptions   clouds.Options
	Dir            string          // where scripts run, and where a relative clouds_yaml_path starts
	ScriptTimeout  time.Duration   // for all calls of one script; a minute if zero
	ScriptMaxStale time.Duration   // how old an output may stand in for a script that fails
	NoteOffline    bool            // write MachinesFile even when Offline
	Vault          Vault           // nil if there is no password for ansible-vault
	Secret         func(...string) // receives each value that must be masked; may be nil
	DistrustClaims bool            // a server's metadata and tags bring it no variable from the vault
	// Needed are the variables that the caller reads from Host.Vars. Loading fails if one is
	// a !vault value that cannot be decrypted. Any other such value fails only where it is used.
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
	fleet
	opts      Options
	graph     *groups.Graph // fleet.rules, with the emergency file's hosts in the group disabled
	unclaimed *fleet        // without the servers' metadata and tags; nil if no server has any
	origins   map[string][]string

	// These are what it was made from.
	listings  []listing.Listing
	clouds    *clouds.Config // of the listings
	cloudsKey string         // what the sources said of the clouds when they were listed
	scripts   []*listing.Script
	stamps    filestamp.Set
	locked    []vars.LockedFile

	// These are for telling which hosts are disabled. Each function builds its index when it is first called.
	disableRules []disableRule // the sources' rules that disable
	at           func() map[endpoint][]*Host
	addresses    addressBook
	byMachine    func() map[string][]*Host

	mu      sync.Mutex
	reading reading // the last one of the emergency file
	watch   watch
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
	if len(inv.scripts) == 0 && inv.stamps.Unchanged() {
		return inv, nil
	}
	src, err := readSources(ctx, opts)
	if err != nil {
		return nil, err
	}
	if len(inv.scripts) > 0 && slices.EqualFunc(inv.scripts, src.scripts, listing.Same) && inv.stamps.Unchanged() {
		return inv, nil
	}
	next := &Inventory{opts: opts, listings: inv.listings, clouds: inv.clouds, cloudsKey: listing.Key(src.plugins), scripts: src.scripts}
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
		err = withholdClaimedSecrets(b.hosts, next.unclaimed.hosts, opts)
	}
	if err != nil {
		return nil, err
	}
	next.fleet, next.disableRules, next.origins, next.locked = b.fleet, b.disableRules, b.origins, src.vars.Locked
	next.addresses = opts.addressBook(next.hosts)
	next.byMachine = sync.OnceValue(next.indexMachines)
	next.at = sync.OnceValue(func() map[endpoint][]*Host {
		at, _ := byEndpoint(next.reachable(), next.endpointOf)
		return at
	})
	inv.mu.Lock()
	next.reading.hosts = maps.Clone(inv.reading.hosts)
	inv.mu.Unlock()
	maps.DeleteFunc(next.reading.hosts, func(id string, _ *Disabling) bool { return next.hosts[id] == nil })
	next.stamps = src.vars.Stamps
	next.stamps.Add(opts.Emergency)
	next.stamps.Add(opts.MachinesFile)
	disabled, err := next.emergencyHosts()
	if err != nil {
		return nil, err
	}
	next.warnOfSharedAddresses(disabled)
	next.graph = next.rules.With(emergency.Group, sortedKeys(disabled))
	return next, nil
}

// Hosts returns every host, disabled ones included, in Ansible's order.
func (inv *Inventory) Hosts() []*Host { return inv.lookup(inv.graph.Members(groups.All)) }

// Host returns the host with an ID, or nil.
func (inv *Inventory) Host(id string) *Host { return inv.hosts[id] }

// Origins returns the IDs of the hosts that each region and each source lists.
// A region is called "cloud NAME, region NAME", and a source by its path. A host
// that a source only disables is not counted for it. Treat the result as read-only.
func (inv *Inventory) Origins() map[string][]string { return inv.origins }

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
