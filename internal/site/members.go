package site

import (
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// Members returns each host with its playbooks, and whether it is disabled, stopped or pinned.
// After an error the fleet is Partial and empty.
func (g *Generation) Members() (record.Fleet, error) {
	unknown := record.Fleet{Partial: true}
	fleet := record.Fleet{Members: map[string]record.Member{}, Partial: g.Incomplete() != nil, Census: g.Census()}
	hosts := g.Fleet.Hosts()
	playbooks := map[string][]string{}
	idle := ""                                // a play that matches no host
	books, _ := ConfiguredPlaybooks(g.Config) // a site may have none, and name one for each run
	for _, book := range books {
		plan, err := g.Plan(book)
		if err != nil {
			return unknown, err
		}
		key := book.StateKey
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
	disablings, err := g.Fleet.Disablings()
	if err == nil {
		disablings[inventory.Localhost], err = g.Fleet.Disabling(g.Fleet.Host(inventory.Localhost))
	}
	if err != nil {
		return unknown, err
	}
	pins, err := g.Pins()
	if err != nil {
		return unknown, err
	}
	unreached := 0
	for _, h := range hosts {
		m := record.Member{Playbooks: playbooks[h.ID], Pin: pins.ByHost[h.ID], EndedPin: pins.Ended[h.ID], Stopped: h.Server != nil && h.Server.Stopped()}
		if d := disablings[h.ID]; d != nil {
			m.Disabled = &record.Disabled{Group: d.Group, Source: d.Source, Reason: d.Reason, By: d.By, Since: d.Since}
		} else if len(m.Playbooks) == 0 {
			unreached++
		}
		fleet.Members[h.ID] = m
	}
	// A typo in a pattern leaves hosts without a play, and bridge status must not then look healthy.
	if len(hosts) == 0 && !fleet.Partial {
		fleet.Warnings = []string{"the inventory has no hosts; run bridge check"}
	} else if idle != "" && unreached > 0 {
		fleet.Warnings = []string{fmt.Sprintf("the play at %s matches no host, and no play reaches %s; run bridge check", idle, plain.Count(unreached, "host"))}
	}
	fleet.Warnings = append(fleet.Warnings, pins.Idle...)
	return fleet, nil
}

// Census returns the hosts that each source and region lists, or nil if the inventory did not load.
func (g *Generation) Census() *record.Census {
	if g.bastionOnly {
		return nil
	}
	c, listed := &record.Census{Roster: record.Roster{}}, map[string]bool{}
	for source, ids := range g.Fleet.Origins() {
		c.Roster[source] = ids
		for _, id := range ids {
			listed[id] = true
		}
	}
	for _, h := range g.Fleet.Hosts() {
		if !listed[h.ID] {
			c.Roster[""] = append(c.Roster[""], h.ID)
		}
	}
	for _, r := range g.Fleet.Regions() {
		if r.State == inventory.RegionMissing {
			c.Missing = append(c.Missing, r.String())
		}
	}
	return c
}

// DataStamp returns a text that changes when a playbook, the secrets or the
// pillar do. It comes from the names, sizes and times of files, and reads none.
func (g *Generation) DataStamp(book Playbook) string {
	sum := fnv.New32a()
	for _, root := range append(g.Private(), book.File) {
		if root == "" || root == g.StateDir || root == g.LogDir {
			continue
		}
		root, _ = filepath.EvalSymlinks(root)
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && (entry.Name() == ".git" && entry.IsDir() || path == g.StateDir || path == g.LogDir) {
				return fs.SkipDir
			}
			info, err := os.Stat(path)
			if err == nil && !info.IsDir() {
				fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
			}
			return nil
		})
	}
	return hex.EncodeToString(sum.Sum(nil))
}
