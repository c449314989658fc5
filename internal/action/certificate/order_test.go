package certificate

import (
	"fmt"
	"strings"
	"testing"

	"bridge/clouds"
	"bridge/inventory"
	"bridge/playbooks"
)

func TestOrder(t *testing.T) {
	const addresses = "web1.lab.test 10.0.0.5 203.0.113.5 2001:db8::5"
	for _, c := range []struct {
		vars       map[string]any
		name, cert string
		want       string // the names
		refusal    string // a part of the error
	}{
		{want: addresses},
		{vars: map[string]any{"cert_ip": "192.0.2.1"}, want: "web1.lab.test 192.0.2.1"},
		{vars: map[string]any{"cert_ip": "192.0.2.1, 192.0.2.2"}, want: "web1.lab.test 192.0.2.1 192.0.2.2"},
		{vars: map[string]any{"cert_ip": []any{"192.0.2.1", "::1"}}, want: "web1.lab.test 192.0.2.1 ::1"},
		{vars: map[string]any{"cert_ip": ""}, want: addresses},
		{vars: map[string]any{"cert_ip": "bank.test"}, refusal: "not an IP address"},
		{name: "WEB1.lab.test.", want: addresses},
		{name: "*.{{ inventory_hostname }}", want: addresses + " *.web1.lab.test"},
		{name: "{{ alias }}", vars: map[string]any{"alias": "*.lab.test"}, refusal: "is a wildcard"},
		{name: "a.test, b.test", refusal: "neither a DNS name"},
		{name: "bücher.test", refusal: "xn--"},
		{name: "192.0.2.256", refusal: "neither a DNS name"},
		{cert: "/etc/pki/{{ x }}", vars: map[string]any{"x": "../passwd"}, refusal: "out of its folder"},
	} {
		a := Action{Play: &playbooks.Certificate{Cert: c.cert}}
		if c.name != "" {
			a.Play.Names = []string{c.name}
		}
		o, _, err := a.order(&inventory.Host{
			Name: "web1.lab.test", Address: "10.0.0.5", Vars: c.vars,
			Server: &clouds.Server{
				IPs:       []clouds.IP{{Address: "203.0.113.5"}, {Address: "10.0.0.5"}, {Address: "2001:DB8:0::5"}},
				Addresses: []string{"203.0.113.5", "10.0.0.5", "2001:DB8:0::5", "2001:db8::bad"}, // the last is its accessIPv6
			},
		})
		got := strings.Join(o.Names, " ")
		if (err != nil) != (c.refusal != "") || err == nil && got != c.want || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: got %q and error %v", c, got, err)
		}
	}
}
