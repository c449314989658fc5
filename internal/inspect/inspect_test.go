package inspect

import (
	"slices"
	"testing"

	"bridge/clouds"
	"bridge/inventory"
)

func TestAHostThatHasLeftIsChosenByItsNameAlone(t *testing.T) {
	departed := []string{"db1.east.test", "db1.west.test", "web1.east.test", "web2.east.test"}
	for pattern, want := range map[string][]string{
		"web1":       {"web1.east.test"},
		"web*:!web2": {"web1.east.test"},
		"*.west.*":   {"db1.west.test"},
		"all":        departed,
		"db1":        nil, // Two hosts have this short name.
		"web":        nil,
		"~(":         nil,
	} {
		if got := byName(pattern, departed); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestWhyAHostHasItsAddress(t *testing.T) {
	const address = "192.0.2.1"
	at := func(server *clouds.Server, variables ...string) inventory.Host {
		h := inventory.Host{Address: address, Server: server, Vars: map[string]any{}}
		for _, name := range variables {
			h.Vars[name] = address
		}
		return h
	}
	stale := at(&clouds.Server{Address: address, PrivateV4: address})
	stale.Stale = true
	for _, c := range []struct {
		host inventory.Host
		want string
	}{
		{inventory.Host{Local: true}, "the bastion itself, reached without SSH"},
		{inventory.Host{Server: &clouds.Server{}}, "none, because the cloud gives it none"},
		{at(nil), "its name, because it has no ansible_host"},
		{at(nil, "ansible_host"), "its variable ansible_host"},
		{at(nil, "ansible_host", "ansible_ssh_host"), "its variable ansible_ssh_host"},
		{at(&clouds.Server{Address: "192.0.2.2"}, "ansible_host"), "its variable ansible_host"},
		{at(&clouds.Server{Address: address}, "ansible_host"), "the address that clouds.yaml or the plugin's file chooses"},
		{
			at(&clouds.Server{Address: address, PublicV4: address, Addresses: []string{"10.0.0.1", address}}),
			"its public IPv4 address, chosen from 10.0.0.1, 192.0.2.1",
		},
		{stale, "its private address, in an old listing of a region that is down"},
	} {
		if got := addressReason(&c.host); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestWhyAHostIsInAGroup(t *testing.T) {
	for group, want := range map[ExplainedGroup]string{
		{}:                               "implicit",
		{Source: "hosts:3", Via: "web"}:  "hosts:3, through web",
		{Source: "cloud", Claimed: true}: "cloud (claimed by the server)",
	} {
		if got := group.Why(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
