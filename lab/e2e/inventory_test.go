//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// ansible runs one of Ansible's programs in the site, with any unread source fatal.
func (s *site) ansible(program string, args ...string) []byte {
	s.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = s.dir, &stderr
	cmd.Env = append(os.Environ(), "BRIDGE_CONFIG="+s.path("bridge.yaml"), "HOME="+s.dir, "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1")
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", program, err, out, &stderr)
	}
	return out
}

// groupsIn returns the sorted hosts of each group of an inventory script's answer.
func groupsIn(t *testing.T, list []byte) map[string]string {
	var groups map[string]struct{ Hosts []string }
	must(t, json.Unmarshal(list, &groups))
	members := map[string]string{}
	for name, group := range groups {
		slices.Sort(group.Hosts)
		members[name] = strings.Join(group.Hosts, " ")
	}
	return members
}

func TestAnsibleTakesBridgeAsItsInventory(t *testing.T) {
	s := newSite(t)
	s.write("hosts", "[web]\nweb[1:2].lab.test:2222\n[prod:children]\nweb\n")
	s.write("emergency", "WEB2\n")
	list := s.ansible("ansible-inventory", "-i", os.Getenv("BRIDGE"), "--list")
	if got := groupsIn(t, list); got["prod"] != "web1.lab.test web2.lab.test" || got["disabled"] != "web2.lab.test" || !strings.Contains(string(list), `"ansible_port": 2222`) {
		t.Errorf("Ansible sees %s", list)
	}
}

func TestAnsibleObeysWhatDisableWrites(t *testing.T) {
	for file, text := range map[string]string{"emergency": "# note\n", "emergency.yaml": "disabled: {hosts: {}}\n"} {
		t.Run(file, func(t *testing.T) {
			s := newSite(t)
			s.write("hosts", "db1.lab.test\n2001:db8::1\n[web]\nweb[1:2].lab.test\n")
			s.write(file, text)
			s.write("bridge.yaml", strings.Replace(baseConfig, "emergency: emergency", "emergency: "+file, 1))
			must(t, os.Chown(s.path(file), 123, 456))
			s.bridge(0, "disable", `~web[12]\.`, "--reason", "it's \"down\": see #4\n[x]")
			s.bridge(0, "disable", "2001:DB8::1", "--reason", "gone")
			s.bridge(0, "enable", "web1")
			got := groupsIn(t, s.ansible("ansible-inventory", "-i", "hosts", "-i", file, "--list"))
			if got["disabled"] != "2001:db8::1 web2.lab.test" || got["ungrouped"] != "db1.lab.test" {
				t.Errorf("Ansible sees %v in\n%s", got, s.read(file))
			}
			info, err := os.Stat(s.path(file))
			must(t, err)
			if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 123 || owner.Gid != 456 {
				t.Errorf("the file now belongs to %d:%d", owner.Uid, owner.Gid)
			}
		})
	}
}

func TestExpressionsAgreeWithAnsible(t *testing.T) {
	s := newSite(t)
	vars, err := os.ReadFile("../../internal/ansible/expr/testdata/vars.json")
	must(t, err)
	text, err := os.ReadFile("../../internal/ansible/expr/testdata/true.txt")
	must(t, err)
	truths := strings.Split(strings.TrimSpace(string(text)), "\n")
	rules := "plugin: constructed\ngroups:\n"
	for i, truth := range truths {
		rules += fmt.Sprintf("  g%d: %q\n", i, "("+truth+")")
	}
	s.write("hosts", "all: {hosts: {one: "+strings.TrimSpace(string(vars))+"}}\n")
	s.write("rules.yaml", rules)
	s.write("bridge.yaml", "inventory: {sources: [hosts, rules.yaml]}\n")
	ours := groupsIn(t, s.bridge(0, "inventory").stdout.Bytes())
	theirs := groupsIn(t, s.ansible("ansible-inventory", "-i", "hosts", "-i", "rules.yaml", "--list"))
	for i, truth := range truths {
		if group := fmt.Sprint("g", i); ours[group] != "one" || theirs[group] != "one" {
			t.Errorf("%s selects %q in bridge and %q in Ansible", truth, ours[group], theirs[group])
		}
	}
}
