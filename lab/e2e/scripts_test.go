//go:build lab

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"
)

// ansibleTool runs one of Ansible's programs in the site's folder, with the vault's password.
func (s *site) ansibleTool(program string, args ...string) []byte {
	s.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "HOME="+s.dir, "LC_ALL=C.UTF-8", "ANSIBLE_VAULT_PASSWORD_FILE="+s.path("vault-pass"), "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1")
	var stderr buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", program, err, out, stderr.String())
	}
	return out
}

// A dynamicInventory is the JSON of --list.
type dynamicInventory map[string]struct {
	Hosts, Children []string
	Hostvars        map[string]map[string]any
}

func (d dynamicInventory) members(group string) []string {
	hosts := slices.Clone(d[group].Hosts)
	for _, child := range d[group].Children {
		hosts = append(hosts, d.members(child)...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func TestScriptsAreReadAsAnsibleReadsThem(t *testing.T) {
	s := newSite(t)
	s.write("vault-pass", "unused\n")
	s.write("cmdb", `#!/bin/sh
case $* in
--list) echo '{"web": {"hosts": ["w2", "w1"], "vars": {"k": "web", "big": 1e3}}, "db": ["d1", "w1"], "all": {"vars": {"k": "all"}},
  "prod": {"children": ["web", "later"], "vars": {"k": "prod", "p": [1, null]}}, "solo": {"ansible_port": 2222}, "later": ["192.0.2.1"]}' ;;
*w1) echo '{"k": "own", "raw": {"__ansible_unsafe": "{{ 1 }}"}}' ;;
*) echo '{}' ;;
esac
`)
	must(t, os.Chmod(s.path("cmdb"), 0o755))
	s.write("group_vars/db.yaml", "raw: !unsafe {a: '{{ x }}', n: 5}\nfive: !unsafe 5\n")
	dump := s.ansibleTool("ansible-inventory", "-i", "cmdb", "--list")
	var want dynamicInventory
	must(t, json.Unmarshal(dump, &want))

	s.write("saved/ansible.json", string(dump))
	for _, source := range []string{"cmdb", "saved/ansible.json", "saved/bridge.json"} {
		s.write("bridge.yaml", "inventory: {sources: ["+source+"]}\nstate_dir: state\nlog_dir: logs\n")
		printed := s.bridge(0, "inventory").stdout.Bytes()
		s.write("saved/bridge.json", string(printed))
		var got dynamicInventory
		must(t, json.Unmarshal(printed, &got))
		equal(t, got["_meta"].Hostvars, want["_meta"].Hostvars)
		for group := range want {
			equal(t, got.members(group), want.members(group))
		}
	}
}

func TestAnsibleGetsUnsafeAndVaultValuesThroughBridge(t *testing.T) {
	s := newSite(t, "web")
	s.write("vault-pass", "the-password\n")
	s.write("group_vars/all", "filed: secret-in-a-file\n")
	s.ansibleTool("ansible-vault", "encrypt", "group_vars/all")
	s.write("host_vars/web", string(s.ansibleTool("ansible-vault", "encrypt_string", "--name", "tagged", "secret-in-a-value"))+"\nraw: !unsafe '{{ 6 * 7 }}'\n")
	s.write("bridge.yaml", "inventory: {sources: [hosts]}\nsecrets: {vault_password_file: vault-pass}\nstate_dir: state\nlog_dir: logs\n")
	s.write("out/list.json", s.bridge(0, "inventory").stdout.String())
	equal(t, holding("secret-in-a", s.path("out")), nil)

	s.write("out/script", "#!/bin/sh\ncat out/list.json\n")
	must(t, os.Chmod(s.path("out/script"), 0o755))
	said := s.ansibleTool("ansible", "-i", "out/script", "web", "-m", "debug", "-a", `{"msg": "{{ filed }} {{ tagged }} {{ raw }}"}`)
	contains(t, string(said), "secret-in-a-file secret-in-a-value {{ 6 * 7 }}")
}
