package inventory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/clouds"
	"bridge/inventory"
)

func TestFilled(t *testing.T) {
	t.Setenv("FILLED_USER", "alice")
	dir := t.TempDir()
	hosts := `all:
  vars: {team: {name: "{{ prefix }}ops"}, prefix: dev, gate: gw-1.example.org, loop: "{{ value }}", lacking: "{{ absent }}", unset: ~}
  hosts:
    gw-1.example.org: {ansible_host: "10.0.0.{{ number }}", number: 7}
    web.example.org: {number: 1, value: %q}
`
	for template, want := range map[string]string{
		"{{ team.name }}@{{ inventory_hostname_short }}":     "devops@web",
		"{{ 2000 + number }}":                                "2001",
		"{{ lacking | default('root') }}":                    "root",
		"{{ hostvars[gate].ansible_host }}":                  "10.0.0.7",
		"{{ hostvars['gw-1.example.org']['ansible_host'] }}": "10.0.0.7",
		"{{ lookup('env', 'FILLED_USER') }}":                 "alice",
		"{{ inventory_dir }}/key":                            dir + "/key",
		"{{- number -}}:{{ number > 0 }}":                    "1:True",
		"{{ unset }}":                                        "",
		"<{{ '' }}{{ '}}' }}>":                               "<}}>",
		"{{ loop | default('ends') }}":                       "ends",
		"{{ lookup('env', 'FILLED_USER') }}{# x #}":          "error: no other Jinja",
		"{{ loop }}":                  "error: cannot be worked out",
		"{{ lacking }}":               "error: cannot be worked out",
		"{{ lookup('pipe', 'id') }}":  "error: cannot be worked out",
		"{% if number %}a{% endif %}": "error: no other Jinja",
	} {
		file := filepath.Join(dir, "hosts.yaml")
		if err := os.WriteFile(file, []byte(strings.Replace(hosts, "%q", fmt.Sprintf("%q", template), 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		fleet, err := inventory.Load(t.Context(), inventory.Options{Sources: []string{file}})
		if err != nil {
			t.Fatal(err)
		}
		got, err := fleet.Host("web.example.org").Filled("value")
		if part, fails := strings.CutPrefix(want, "error: "); fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != want {
			t.Errorf("%s: got %q, %v; want %q", template, got, err, want)
		}
	}
}

func TestFilledLeavesACloudsTextAlone(t *testing.T) {
	server := &clouds.Server{Metadata: map[string]string{"user": "{{ password }}"}}
	h := &inventory.Host{Server: server, Vars: map[string]any{
		"openstack": server.Vars(), "password": "secret", "composed": "{{ password }}", "own": "{{ openstack.metadata.user }}",
	}}
	for _, name := range []string{"composed", "own"} {
		if got, err := h.Filled(name); got != "{{ password }}" {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
}
