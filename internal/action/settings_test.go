package action

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/ansible/template"
	"bridge/internal/site"
	"bridge/internal/site/config"
)

func TestTheInventoryInPlays(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"bridge.yaml":                 "{inventory: {sources: [hosts]}, secrets: {dir: secrets, public_keys: [bypass]}, state_dir: state}",
		"hosts":                       "lb\n[web]\nweb1 n=1\nweb2 n=2",
		"secrets/host_vars/web1.yaml": "{licence: of-the-folder, other: a-known-secret}",
		"group_vars/web.yaml": `{ansible_host: "10.0.0.{{ n }}", port: "{{ 8000 + n }}", peers: "{{ groups.web | difference([inventory_hostname]) }}",
 db_password: named-like-one, alias: "{{ db_password | default('none') }}", licence: overridden, url: "x://a-known-secret@db", bypass: shown}`,
		"host_vars/lb.yaml": `{backends: "{{ groups.web }}", port: "{{ hostvars.web1.port }}", mixed: [!unsafe "{{ raw }}", "{{ ref }}"], loop: "x{{ loop }}",
 stolen: "{{ hostvars.web1.db_password }}", statement: "{% if a %}b{% endif %}", shell: "${#list}", unknown: "{{ 1 | b64encode }}"}`,
	} {
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, []byte(text+"\n"), 0o600))
	}
	cfg, err := config.Load(filepath.Join(dir, "bridge.yaml"))
	must(t, err)
	gen, err := site.Open(t.Context(), cfg, site.Options{Warn: func(string) {}})
	must(t, err)
	defer gen.Close()
	_, err = gen.OpenSecrets()
	must(t, err)
	settings := Settings{Registered: map[string]string{"ref": "{{ output }}"}, Scope: gen.Scope(site.MatchedPlay{})}

	for text, want := range map[string]string{
		"{{ groups.web }}": `["web1","web2"]`,
		"{{ backends }}":   `["web1","web2"]`,
		"{{ backends | map('extract', hostvars, 'ansible_host') | list }}": `["10.0.0.1","10.0.0.2"]`,
		"{{ port }}":                        `8001`,
		"{{ hostvars.web1.peers }}":         `["web2"]`,
		"{{ hostvars.web1.keys() | list }}": `["ansible_host","bypass","group_names","inventory_hostname","inventory_hostname_short","n","peers","port"]`,
		"{{ mixed }}":                       `["{{ raw }}","{{ output }}"]`,
		"{{ shell }}":                       `"${#list}"`,
		"{{ 'loop' ~ 1 }}":                  `"loop1"`,
		"{{ stolen }}":                      "error: the variable stolen: {{ hostvars.web1.db_password }} is undefined",
		"{{ loop }}":                        "error: the variable loop refers to itself",
		"{{ statement }}":                   "error: no other Jinja",
		"{{ unknown | default(1) }}":        "error: unknown filter b64encode",
	} {
		value, err := template.Value(text, settings.Vars(gen.Fleet.Host("lb")))
		got, _ := json.Marshal(value)
		if reason, fails := strings.CutPrefix(want, "error: "); fails && (err == nil || !strings.Contains(err.Error(), reason)) || !fails && string(got) != want {
			t.Errorf("%s gave %s and %v, want %s", text, got, err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
