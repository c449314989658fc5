package inventory

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"bridge/internal/system/filestamp"
)

func TestAFolderLikeEtcAnsibleHosts(t *testing.T) {
	s := siteWith(t,
		"inv/static", "[web]\na.example.org",
		"inv/emergency", "typo.example.org",
		"inv/generated-groups", "[web]\ndeleted.example.org",
		"inv/openstack", "#!/bin/sh\n# to be written",
		"inv/group_vars/web.yaml", "k: v", "inv/group_vars/all", "$ANSIBLE_VAULT;1.1;AES256\n00")
	s.opts.Sources, s.opts.Emergency, s.opts.GeneratedGroups = []string{"inv"}, "./inv/emergency", "inv/generated-groups"
	inv := s.load()
	s.equal(s.selected(inv, "all"), []string{hostA})
	s.equal(inv.Host(hostA).Var("k"), "v")
	for _, want := range []string{"all is encrypted", `emergency:1: "typo.example.org" matches no host`} {
		s.contains(s.warned(), want)
	}
	s.check(os.Symlink(".", "inv/loop"))
	_, err := s.try()
	s.contains(fmt.Sprint(err), "a link that loops")
}

func TestVariables(t *testing.T) {
	s := siteWith(t, "hosts", `[w]
a n="5" t=True s=true z=007 f=1.10 l="[1, 'x']" q='"5"' e= ip=192.0.2.1 ansible_host="{{ ip }}" cut=x#y
[w:vars]
d = {'k': None} # note
text = two words # stay
`)
	h := s.load().Host("a")
	s.equal(h.Vars, map[string]any{
		"n": 5, "t": true, "s": "true", "z": "007", "f": 1.1, "l": []any{1, "x"}, "q": "5", "e": "", "ip": "192.0.2.1",
		"ansible_host": "{{ ip }}", "cut": "x", "d": map[string]any{"k": nil}, "text": "two words # stay",
	})
	s.equal(h.Address, "192.0.2.1")
}

func TestAConstructedGroupAnswersToBothNames(t *testing.T) {
	s := siteWith(t, "hosts", "zuul01\nother n=1",
		"groups.yaml", "plugin: ansible.builtin.constructed\ncompose: {next: n + 1}\ngroups: {zuul-scheduler: \"'zuul' in inventory_hostname\", none-yet: false}",
		"group_vars/zuul-scheduler.yaml", "k: v")
	inv := s.load()
	for _, name := range []string{"zuul-scheduler", "zuul_scheduler", "all:!other:!none-yet"} {
		s.equal(s.selected(inv, name), []string{"zuul01"})
	}
	s.equal(inv.Host("zuul01").Groups, []string{"all", "zuul-scheduler", "zuul_scheduler"})
	s.equal([]any{inv.Host("zuul01").Vars["k"], inv.Host("other").Vars["next"]}, []any{"v", "2"})
	s.equal(sortedKeys(inv.Groups()), []string{"all", "ungrouped", "zuul_scheduler"})
	s.equal(s.warned(), "")
}

func TestSourceRefusals(t *testing.T) {
	bomb := "all:\n  vars:\n    a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for text, want := range map[string]string{
		"w[0:99999999]": "hosts:1: w[0:99999999]: it gives more than the limit of 100000",
		bomb:            "aliases expand past the limit",
		"a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500): "nested deeper than the limit",
		"../x":                           "not the name of a host",
		"web*":                           "put globs in groups.txt",
		"a password=two words":           "word 3 is not key=value",
		"[a/b]":                          "cannot be the name of a group",
		"[w:children]\nall":              "would contain itself",
		"w:\n  hosts:\n    - a":          "hosts:3: hosts is a list",
		"w:\n  hosts:\n    a\n    b":     "not the name of a host",
		"plugin: aws_ec2":                "no plugin",
		"plugin: constructed\ngroup: {}": `did you mean "groups"`,
	} {
		t.Run(want, func(t *testing.T) {
			s := siteWith(t, "hosts", text)
			_, err := s.try()
			s.contains(fmt.Sprint(err), want)
		})
	}
}

func FuzzSource(f *testing.F) {
	for _, c := range readCases[inventoryCase](f, "inventory.jsonl") {
		for _, text := range c.Files {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := siteWith(t, "hosts", staticHosts, "source", text)
		inv, err := s.try()
		if err != nil || len(inv.Hosts()) > 1000 {
			return
		}
		var ini strings.Builder
		s.check(inv.WriteGroups(&ini))
		for _, h := range inv.Hosts() {
			if strings.ContainsAny(h.ID, "/ \n") || !strings.Contains(ini.String(), "\n"+h.ID+"\n") {
				t.Errorf("host %q is unsafe or not written", h.ID)
			}
		}
	})
}

// Whatever the emergency file holds, it adds no host, and editing it loses none.
func FuzzEmergency(f *testing.F) {
	for _, c := range readCases[emergencyCase](f, "emergency.jsonl") {
		if c.Text != nil {
			f.Add(*c.Text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := siteWith(t, "hosts", staticHosts, "emergency", text)
		inv, err := s.try()
		if err != nil {
			return
		}
		s.equal(len(inv.Hosts()), 4)
		before := strings.Fields(s.disabled(inv))
		if _, err := inv.Disable("db1", note); err != nil {
			return
		}
		after := s.disabled(s.load())
		for _, id := range append(before, "db1.example.org") {
			s.contains(after, id)
		}
	})
}

func TestMappingsThatAnsibleWouldMerge(t *testing.T) {
	s := siteWith(t, "hosts", "a", "group_vars/all", "{lost: {deep: {x: 1}}, whole: {x: 1}, text: {x: 1}}", "host_vars/a", "{lost: {deep: {z: 2}}, whole: {x: 2}, text: t}")
	s.load()
	s.equal(s.warned(), "")
	s.opts.MergingConfig = "ansible.cfg"
	s.load()
	s.equal(strings.TrimSpace(s.warned()), "ansible.cfg has hash_behaviour = merge, but bridge replaces the mapping lost where it is set twice; write all of its keys in the place that wins")
}

func TestAnEmptyExportWarns(t *testing.T) {
	s := siteWith(t, "hosts", "", "saved.json", "")
	s.check(os.Truncate("hosts", 0))
	s.check(os.Truncate("saved.json", 0))
	s.load()
	s.equal(strings.Count(s.warned(), "is empty"), 1)
	s.contains(s.warned(), "saved.json is empty")
}

func TestJSONIsReadAsJSON(t *testing.T) {
	const list = `{"web": {"hosts": ["a"]}}`
	for text, want := range map[string]string{
		"// made by cmdb\n" + list:      "JSON that starts with a comment",
		"/* made\nby cmdb */ " + list:   "JSON that starts with a comment",
		"# made by cmdb\n" + list:       "JSON that starts with a comment",
		"{\"web\": {\n\"hosts\": {,}}}": "hosts.json:2: not valid JSON",
	} {
		s := siteWith(t, "hosts.json", text)
		_, err := s.try()
		s.contains(fmt.Sprint(err), want)
	}
	s := siteWith(t, "hosts.json", "# YAML allows this\n"+`{"web": {"hosts": {"a": null}}}`, "host_vars/a.json", `{"n": 1e5, "s": "1e5 \ud83d\ude00"}`)
	s.equal(s.load().Host("a").Vars, map[string]any{"n": 1e5, "s": "1e5 😀"})
}

func TestWhatHasNotChangedIsNotReadAgain(t *testing.T) {
	for name, change := range map[string][]string{
		"nothing": nil, "a source": {"hosts", "a\nb"}, "a variable": {"host_vars/a/x.yaml", "k: 2"}, "a new file": {"host_vars/a/y.yaml", "k: 2"},
		"a new folder": {"group_vars/all", "j: 1"}, "the emergency file": {"emergency", "[disabled]\na"}, "a script's output": {"body", `echo '{"w": ["c"]}'`},
	} {
		t.Run(name, func(t *testing.T) {
			s := siteWith(t, "hosts", "a", "host_vars/a/x.yaml", "k: 1", "emergency", "[disabled]", "cmdb", "#!/bin/sh\n[ $1 = --host ] || . ./body")
			s.check(os.Chmod("cmdb", 0o755))
			s.write("body", "echo {}")
			time.Sleep(filestamp.Of("cmdb").Tick())
			inv := s.load()
			if change != nil {
				s.write(change[0], change[1])
			}
			next, err := inv.Reload()
			s.check(err)
			s.equal(next == inv, change == nil)
		})
	}
}
