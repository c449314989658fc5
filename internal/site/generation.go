package site

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"bridge/clouds"
	"bridge/internal/code/bundle"
	"bridge/internal/code/refs"
	"bridge/internal/secrets"
	"bridge/inventory"
)

// A Generation is one reading of everything that a playbook runs from. Each
// part is read once and never changes; only the emergency file and the pins are read again.
// A run reads all the parts that its plays need before the first of them
// starts, while other commands read only those that they ask for.
type Generation struct {
	*Site
	Clouds *clouds.Config // nil for a static fleet
	Fleet  *inventory.Inventory
	// OpenSecrets returns the secrets folder.
	OpenSecrets func() (*secrets.Store, error)
	// Checking is set by bridge check. No run follows, so state_dir need not exist or be writable.
	Checking bool
	// Tree is set if the generation runs from a ref.
	Tree *refs.Tree

	unclaimed   *inventory.Inventory // Fleet without servers' metadata and tags; nil if the site trusts those
	bastionOnly bool
	live        *Generation // set if this one runs from a ref
	view        *refView    // what programs are shown of that ref
	parts       *sync.Map   // a *part for each name
	keyFiles    func() []string
	lastPins    *pinReading
	history     *history
}

type part struct {
	once  sync.Once
	value any
	err   error
}

func (s *Site) generation(fleet *inventory.Inventory, err error) (*Generation, error) {
	g := &Generation{Site: s, Fleet: fleet, parts: &sync.Map{}, lastPins: &pinReading{}, history: newHistory(s.Config)}
	if err == nil {
		g.Clouds = fleet.Clouds()
	}
	if g.Clouds != nil && s.Secrets.DistrustsCloudGroups() {
		g.unclaimed, err = fleet.Unclaimed()
	}
	if err != nil {
		return nil, s.Masked(err)
	}
	g.OpenSecrets = sync.OnceValues(func() (*secrets.Store, error) { return s.secrets.Open(g.Trusted) })
	g.keyFiles = sync.OnceValue(func() []string { return s.findKeyFiles(fleet) })
	return g, nil
}

// Next returns a new generation, from the same cloud listings and the files as
// they are now.
func (g *Generation) Next(ctx context.Context) (*Generation, error) {
	if g.bastionOnly {
		return g.Read(ctx)
	}
	next, err := g.generation(g.Fleet.ReloadContext(ctx))
	if err == nil && next.Fleet == g.Fleet {
		next.keyFiles = g.keyFiles
	}
	return next, err
}

// Refreshed is like Next, but lists the clouds again.
func (g *Generation) Refreshed(ctx context.Context) (*Generation, error) {
	fresh := *g.Site
	fresh.opts.Refresh = true
	return fresh.Read(ctx)
}

// Part returns what a generation keeps under a name, and calls read for it the
// first time. A part that is an io.Closer is closed with the generation.
func Part[T any](g *Generation, name string, read func() (T, error)) (T, error) {
	found, _ := g.parts.LoadOrStore(name, &part{})
	p := found.(*part)
	p.once.Do(func() { p.value, p.err = read() })
	return p.value.(T), p.err
}

// Close releases the files and processes that the generation's parts hold.
func (g *Generation) Close() {
	for _, found := range g.parts.Range {
		p := found.(*part)
		closer, ok := p.value.(io.Closer)
		if ok && p.err == nil {
			closer.Close()
		}
	}
	g.parts.Clear()
}

// Snapshot returns code to send to hosts, without any private file. Hosts keep it under the name.
func (g *Generation) Snapshot(ctx context.Context, name string, sources []bundle.Source) (*bundle.Snapshot, error) {
	return Part(g, "snapshot of "+name, func() (*bundle.Snapshot, error) {
		private, err := g.PrivatePaths()
		if err != nil {
			return nil, err
		}
		snapshot, err := g.take(ctx, bundle.Options{Name: name, Sources: sources, Private: private})
		if err != nil {
			return nil, fmt.Errorf("cannot snapshot the code on the bastion: %w", err)
		}
		return snapshot, nil
	})
}

// PrivatePaths returns everything that must stay out of the code that hosts receive.
func (g *Generation) PrivatePaths() ([]string, error) {
	store, err := g.OpenSecrets()
	if err != nil {
		return nil, err
	}
	paths := append(g.Private(), store.Paths()...)
	if g.Clouds != nil {
		paths = append(paths, g.Clouds.Files...)
	}
	paths, err = g.privateAtRef(append(paths, g.KeyFiles()...))
	slices.Sort(paths)
	return slices.Compact(paths), err
}
