package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/internal/config"
	"bridge/internal/pki"
	"bridge/internal/plain"
	"bridge/internal/record"
	"bridge/inventory"
)

// DefaultMaxAge is how long a host may go without converging, and the bastion
// without finishing a run. It leaves room for runs that wait out a hung host.
const DefaultMaxAge = 2 * time.Hour

// Overview sets what runs have left in the state beside the inventory and the
// playbooks as they are now. It reads no log and asks no cloud. If those files
// are broken it warns, and shows the fleet as the last runs found it. A pattern,
// unless empty, chooses the hosts.
func Overview(ctx context.Context, cfg *config.Config, pattern string, maxAge time.Duration) (*record.Overview, error) {
	state, err := record.ReadState(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	fleet := record.Fleet{Partial: true}
	site, err := Open(ctx, cfg, SiteOptions{Offline: true, Warn: func(string) {}})
	if err == nil {
		defer site.Close()
		fleet, err = site.members()
	}
	if pattern != "" {
		if site == nil {
			return nil, err
		}
		chosen, err := site.Limited(pattern)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(state.Hosts, func(host string, _ map[string]*record.Result) bool { return !chosen[host] })
		maps.DeleteFunc(fleet.Members, func(host string, _ record.Member) bool { return !chosen[host] })
	}
	now := time.Now().UTC()
	o := state.Overview(fleet, now, maxAge)
	if err != nil {
		o.Warnings = append(o.Warnings, fmt.Sprint("hosts are shown as the last runs found them: ", err))
	}
	if pattern == "" {
		expiring, err := pki.Expiring(cfg.StateDir, now)
		if o.Warnings = append(o.Warnings, expiring...); err != nil {
			o.Warnings = append(o.Warnings, fmt.Sprint("cannot tell when certificates expire: ", err))
		}
	}
	return o, nil
}

// members returns each host with its playbooks and what holds it back. After an
// error the fleet is Partial and empty.
func (s *Site) members() (record.Fleet, error) {
	unknown := record.Fleet{Partial: true}
	fleet := record.Fleet{Members: map[string]record.Member{}, Partial: s.MissingRegion() != nil}
	hosts := s.Fleet.Hosts()
	playbooks := map[string][]string{}
	idle := ""                  // a play that matches no host
	books, _ := Books(s.Config) // a site may have none, and name one for each run
	for _, book := range books {
		plan, err := s.Plan(book)
		if err != nil {
			return unknown, err
		}
		key := s.stateKey(book)
		for _, play := range plan {
			for _, h := range play.Matched {
				if !slices.Contains(playbooks[h.ID], key) {
					playbooks[h.ID] = append(playbooks[h.ID], key)
				}
			}
			if len(play.Matched) == 0 && !play.Remaining {
				idle = play.Source
			}
			if play.OnBastion() {
				hosts = append(hosts, play.Matched[0])
			}
		}
	}
	disablings, err := s.Fleet.Disablings()
	if err == nil {
		disablings[inventory.Localhost], err = s.Fleet.Disabling(s.Fleet.Host(inventory.Localhost))
	}
	if err != nil {
		return unknown, err
	}
	unreached := 0
	for _, h := range hosts {
		m := record.Member{Playbooks: playbooks[h.ID], Stopped: h.Server != nil && h.Server.Stopped()}
		if d := disablings[h.ID]; d != nil {
			m.Disabled = &record.Disabled{Group: d.Group, Source: d.Source, Reason: d.Reason, By: d.By, Since: d.Since}
		} else if len(m.Playbooks) == 0 {
			unreached++
		}
		fleet.Members[h.ID] = m
	}
	// A slip in a pattern must not take hosts out of sight and leave all looking well.
	if len(hosts) == 0 && !fleet.Partial {
		fleet.Warnings = []string{"the inventory has no hosts; run bridge check"}
	} else if idle != "" && unreached > 0 {
		fleet.Warnings = []string{fmt.Sprintf("the play at %s matches no host, and no play reaches %s; run bridge check", idle, plain.Count(unreached, "host"))}
	}
	return fleet, nil
}

// stateKey returns what a book's results are kept under: for a configured one
// its path, since two can share a name.
func (s *Site) stateKey(book Book) string {
	configured, _ := Books(s.Config)
	if !slices.ContainsFunc(configured, func(b Book) bool { return b.File == book.File && b.Name == book.Name }) {
		return record.Unlisted
	}
	return cmp.Or(strings.TrimPrefix(book.File, s.Dir()+string(filepath.Separator)), book.Name)
}
