// Package claims holds back a known server whose name or groups have changed in its
// cloud, if that would bring it secrets, until an operator accepts the change.
package claims

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// A Change is a server's new claim.
type Change struct {
	Host    *inventory.Host
	Changes []string // in words
	Brings  []string // the secrets that the accepted claim does not give it
}

// Err returns what fails the host, or nil if the change brings nothing.
func (c Change) Err() error {
	if len(c.Brings) == 0 {
		return nil
	}
	return fmt.Errorf("its server has changed in the cloud, and would now get %s: %s; if that is right, run bridge accept %s",
		plain.Some(c.Brings), strings.Join(c.Changes[:min(3, len(c.Changes))], "; "), c.Host.ID)
}

// Find returns the changes of some hosts. It goes by the configured playbooks and some others.
func Find(ctx context.Context, g *site.Generation, engines action.Engines, others []site.Playbook, hosts []*inventory.Host) ([]Change, error) {
	accepted := map[string]inventory.Claim{}
	var changed []*inventory.Host
	for _, h := range hosts {
		known, err := g.Reports.Server(h)
		if err != nil {
			return nil, err
		}
		if known != nil && !known.Claim.Equal(inventory.ClaimOf(h.Server)) {
			accepted[h.Server.ID], changed = known.Claim, append(changed, h)
		}
	}
	var changes []Change
	if trust := g.Secrets.TrustCloudGroups; trust != nil && *trust || len(changed) == 0 {
		for _, h := range changed {
			changes = append(changes, Change{Host: h})
		}
		return changes, nil
	}
	books, _ := site.ConfiguredPlaybooks(g.Config) // a site may have none
	books = append(books, others...)
	// What is not known was not had, and the inventory may no longer load with the old claims.
	earlier, had := map[string]*inventory.Host{}, map[*inventory.Host]action.Confided{}
	if before, err := g.Claiming(ctx, accepted); err == nil {
		defer before.Close()
		for _, h := range before.Fleet.Hosts() {
			if h.Server != nil && accepted[h.Server.ID].Name != "" {
				earlier[h.Server.ID] = h
			}
		}
		had = secretsOf(ctx, before, engines, books, slices.Collect(maps.Values(earlier)))
	}
	has := secretsOf(ctx, g, engines, books, changed)
	for _, h := range changed {
		was := earlier[h.Server.ID]
		c := Change{Host: h, Changes: describe(g, accepted[h.Server.ID], was, h)}
		for _, name := range slices.Sorted(maps.Keys(has[h])) {
			if value, ok := had[was][name]; !ok || value != has[h][name] {
				c.Brings = append(c.Brings, plain.Clip(plain.Line(g.Mask.String(name)), 300))
			}
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// secretsOf returns what each of some hosts is given in confidence. An error becomes a doubt, which bridge accept can settle.
func secretsOf(ctx context.Context, g *site.Generation, engines action.Engines, books []site.Playbook, hosts []*inventory.Host) map[*inventory.Host]action.Confided {
	all := map[*inventory.Host]action.Confided{}
	doubt := func(hosts []*inventory.Host, err error) {
		for _, h := range hosts {
			if err != nil {
				all[h].Doubt(err)
			}
		}
	}
	for _, h := range hosts {
		all[h] = action.Confided{}
	}
	store, err := g.OpenSecrets()
	if doubt(hosts, err); err != nil {
		return all
	}
	for _, h := range hosts {
		for _, name := range store.NamesFor(h) {
			all[h][name] = ""
		}
		for name, value := range h.Vars {
			if h.Secret(name) {
				all[h]["the variable "+name] = fmt.Sprint(value)
			}
		}
	}
	for _, book := range books {
		plays, err := g.Plan(book)
		doubt(hosts, err)
		for _, play := range plays {
			engine, confides := engines[play.Kind].(action.Confider)
			for _, h := range play.Matched {
				if confides && all[h] != nil {
					own, err := g.For(ctx, h)
					if play.Matched = []*inventory.Host{h}; err == nil {
						err = engine.Confides(ctx, &action.BoundPlay{MatchedPlay: play, Generation: own, Settings: action.Settings{Scope: g.Scope(play)}}, all)
					}
					doubt(play.Matched, err)
				}
			}
		}
	}
	return all
}

// describe leaves out the values of metadata, which may be secrets.
func describe(g *site.Generation, accepted inventory.Claim, was, now *inventory.Host) (changes []string) {
	if change := facts.DescribeChange("its name", accepted.Name, now.Server.Name); change != "" {
		changes = append(changes, change)
	}
	if was == nil {
		return append(changes, "the inventory no longer loads with its old name and groups, so all of its secrets count")
	}
	joined := slices.DeleteFunc(slices.Clone(now.Groups), func(group string) bool { return slices.Contains(was.Groups, group) })
	if len(joined) > 0 {
		changes = append(changes, g.Mask.String("it has joined "+plain.Some(joined)))
	}
	if len(changes) == 0 {
		return []string{"its metadata, tags or security groups differ"}
	}
	return changes
}
