package plugin

import (
	"testing"

	"bridge/clouds"
)

func TestThePluginsAddresses(t *testing.T) {
	server := clouds.Server{Address: "192.0.2.9", IPs: []clouds.IP{
		{Address: "2001:db8::1", Type: "fixed"}, {Address: "10.0.0.1", Type: "fixed"}, {Address: "192.0.2.1", Type: "floating"},
	}}
	for want, f := range map[string]OpenStack{"192.0.2.1": {}, "2001:db8::1": {Private: true}, "10.0.0.1": {Private: true, OnlyIPv4: true}} {
		if got := f.Address(server); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
