// Package inspect answers questions about a site: what it does with a host,
// where the fleet stands, and which keys its hosts show.
package inspect

import (
	"cmp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/inventory"
)

// An Explanation says what a site does with a host, and why.
type Explanation struct {
	Host          string               `json:"host"`
	Name          string               `json:"name"`
	Address       string               `json:"address"`
	AddressReason string               `json:"address_reason"`
	Login         string               `json:"login,omitempty"` // user, address, port and jump hosts, as ssh's config has them
	Server        *ExplainedServer     `json:"server,omitempty"`
	Disabled      *inventory.Disabling `json:"disabled"`
	SelfDisabled  *record.Disabled     `json:"self_disabled,omitempty"` // as its last run found it
	Pin           *refs.Pin            `json:"pin,omitempty"`
	JumpFor       []string             `json:"jump_for,omitempty"`       // the live hosts that are reached through it
	DisabledJumps []string             `json:"disabled_jumps,omitempty"` // the disabled hosts that it is reached through
	Groups        []ExplainedGroup     `json:"groups"`                   // in rising order of precedence
	Plays         []ExplainedPlay      `json:"plays"`
	SecretFiles   []string             `json:"secret_files"` // the one that wins first; nil if they are not known
}

// An ExplainedServer is where a host is in a cloud.
type ExplainedServer struct {
	ID     string `json:"id"`
	Cloud  string `json:"cloud"`
	Region string `json:"region"`
	Status string `json:"status"`
	Stale  bool   `json:"stale"`
}

// An ExplainedGroup is a group, and what put a host in it.
type ExplainedGroup struct {
	Name    string `json:"name"`
	Source  string `json:"source,omitempty"`
	Via     string `json:"via,omitempty"`     // the child group that holds the host
	Claimed bool   `json:"claimed,omitempty"` // it follows from the server's metadata or tags
}

// Why returns the reason in words.
func (g ExplainedGroup) Why() string {
	why := cmp.Or(g.Source, "implicit")
	if g.Via != "" {
		why += ", through " + g.Via
	}
	if g.Claimed {
		why += " (claimed by the server)"
	}
	return why
}

// An ExplainedPlay is a configured play that matches a host.
type ExplainedPlay struct {
	Playbook string `json:"playbook"`
	Play     string `json:"play"`
	Action   string `json:"action"`
	Source   string `json:"source"`
}

// Explain describes the one host that name stands for. Broken playbooks or
// secrets only warn, since that is when the rest is most wanted.
func Explain(g *site.Generation, engines action.Engines, name string) (*Explanation, error) {
	h, err := g.SoleHost(name)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Host: h.ID, Name: h.Name, Address: h.Address, AddressReason: addressReason(h), Plays: []ExplainedPlay{}}
	pins, err := g.Pins()
	if err != nil {
		g.Warn(err.Error())
	}
	e.Pin = pins.ByHost[h.ID]
	if !h.Local && h.Address != "" {
		route, err := g.Routes.Of(h)
		if e.Login = route.User + "@" + route.Endpoint(); route.Via() != "" {
			e.Login += " through " + route.Via()
		}
		if err != nil {
			g.Warn("bridge cannot log in to it: " + err.Error())
		}
	}
	if server := h.Server; server != nil {
		e.Server = &ExplainedServer{server.ID, server.Cloud, server.Region, server.Status, h.Stale}
	}
	if e.Disabled, err = g.Fleet.Disabling(h); err != nil {
		return nil, err
	}
	state, err := site.ReadState(g.Config)
	if err != nil {
		g.Warn("whether it has disabled itself is not known: " + err.Error())
	} else {
		e.SelfDisabled = state.SelfDisabled(h.ID)
	}
	if err := e.explainJumps(g.Fleet); err != nil {
		return nil, err
	}
	for _, m := range g.Fleet.Memberships(h) {
		e.Groups = append(e.Groups, ExplainedGroup{m.Group, m.Source, m.Via, slices.Contains(h.CloudGroups, m.Group)})
	}
	if store, err := g.OpenSecrets(); err != nil {
		g.Warn("its secret files are not known: " + err.Error())
	} else {
		sent, _ := SentFiles(g, engines) // a broken playbook is told of below
		e.SecretFiles = append(append([]string{}, store.NamesFor(h)...), sent[h.ID]...)
	}
	books, _ := site.ConfiguredPlaybooks(g.Config) // a site may be an inventory alone
	for _, book := range books {
		plays, err := g.Plan(book)
		if err != nil {
			g.Warn("some of its plays are not known: " + err.Error())
		}
		for _, play := range plays {
			if slices.Contains(play.Matched, h) {
				e.Plays = append(e.Plays, ExplainedPlay{book.Name, play.Name, play.Kind, play.Source})
			}
		}
	}
	return e, nil
}

func (e *Explanation) explainJumps(fleet *inventory.Inventory) error {
	behind, err := fleet.JumpHosts()
	if err != nil {
		return err
	}
	disabled, err := fleet.Disablings()
	e.JumpFor = behind[e.Host]
	for gateway, ids := range behind {
		if disabled[gateway] != nil && slices.Contains(ids, e.Host) {
			e.DisabledJumps = append(e.DisabledJumps, gateway)
		}
	}
	slices.Sort(e.DisabledJumps)
	return err
}

func addressReason(h *inventory.Host) string {
	server := h.Server
	switch {
	case h.Local:
		return "the bastion itself, reached without SSH"
	case h.Address == "":
		return "none, because the cloud gives it none"
	case h.Var("ansible_ssh_host") != "":
		return "its variable ansible_ssh_host"
	case server == nil && h.Var("ansible_host") == "":
		return "its name, because it has no ansible_host"
	case server == nil || h.Address != server.Address:
		return "its variable ansible_host"
	}
	why := "the address that clouds.yaml or the plugin's file chooses"
	switch h.Address {
	case server.PublicV6:
		why = "its public IPv6 address"
	case server.PublicV4:
		why = "its public IPv4 address"
	case server.PrivateV4:
		why = "its private address"
	}
	if len(server.Addresses) > 1 {
		why += ", chosen from " + strings.Join(server.Addresses, ", ")
	}
	if h.Stale {
		why += ", in an old listing of a region that is down"
	}
	return why
}
