package site

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"bridge/internal/text/plain"
	"bridge/inventory"
)

// Matching returns the hosts that an operator's pattern matches and for which
// --where holds. A host may go by its short name. It is an error if there are none.
func (g *Generation) Matching(pattern string) ([]*inventory.Host, error) {
	spelt, err := g.Fleet.Spell(pattern)
	if err != nil {
		return nil, err
	}
	hosts, err := g.Fleet.Select(spelt)
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("%q matches no host; bridge hosts --all lists them", pattern)
	}
	if err == nil {
		hosts, err = g.Where(hosts)
	}
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("--where holds for no host of %q; bridge facts shows what they have reported", pattern)
	}
	return hosts, err
}

// Limited returns the IDs of the hosts that Matching returns.
func (g *Generation) Limited(limit string) (map[string]bool, error) {
	hosts, err := g.Matching(limit)
	return IDSet(hosts), err
}

// IDs returns the IDs of some hosts. The list is never nil.
func IDs(hosts []*inventory.Host) []string {
	ids := make([]string, len(hosts))
	for i, h := range hosts {
		ids[i] = h.ID
	}
	return ids
}

// IDSet returns the IDs of some hosts as a set.
func IDSet(hosts []*inventory.Host) map[string]bool {
	set := make(map[string]bool, len(hosts))
	for _, h := range hosts {
		set[h.ID] = true
	}
	return set
}

// SoleHost returns the one host that a name, a short name, an address or a UUID stands for.
func (g *Generation) SoleHost(name string) (*inventory.Host, error) {
	if h := g.Fleet.Host(name); h != nil {
		return h, nil
	}
	hosts, err := g.Fleet.Find(name)
	if err != nil {
		return nil, err
	} else if len(hosts) == 1 {
		return hosts[0], nil
	}
	return nil, fmt.Errorf("%s stands for %d hosts; name one of %s", name, len(hosts), plain.Clip(strings.Join(IDs(hosts), ", "), 400))
}

// Incomplete returns an error if the fleet lacks hosts, such as those of a region that is down.
func (g *Generation) Incomplete() error {
	if g.bastionOnly {
		return errors.New("the inventory did not load")
	}
	for _, r := range g.Fleet.Regions() {
		if r.State == inventory.RegionMissing {
			return fmt.Errorf("%s could not be listed, so its servers are missing", r)
		}
	}
	return nil
}

// WriteGroups replaces the generated_groups file, if one is configured.
func (g *Generation) WriteGroups() error {
	file := g.Inventory.GeneratedGroups
	if file == "" {
		return nil
	}
	var text bytes.Buffer
	if err := g.Fleet.WriteGroups(&text); err != nil {
		return err
	}
	old, err := os.ReadFile(file)
	if err == nil && bytes.Equal(old, text.Bytes()) {
		return nil
	}
	if err := renameio.WriteFile(file, text.Bytes(), 0o644, renameio.WithTempDir(filepath.Dir(file))); err != nil {
		return fmt.Errorf("cannot write %s: %w; correct inventory.generated_groups", file, err)
	}
	return nil
}
