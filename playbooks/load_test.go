package playbooks_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/playbooks"
)

func load(t *testing.T, text string) (*playbooks.Playbook, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("p.yaml", []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return playbooks.Load("p.yaml")
}

func TestAnsiblePlaysLoadUnchanged(t *testing.T) {
	book, err := load(t, "\ufeff---\r\n"+`- hosts: [a, b]
  strategy: free
  gather_facts: true
  roles: [puppet]
- hosts: "git0*:!disabled"
  max_fail_percentage: 1
  serial: 30%
  roles:
    - role: puppet
      manifest: /opt/site.pp
      facts: {ref: "{{ hostvars.localhost.ref.stdout }}"}
      puppet_timeout: 90
      puppet_environment: staging
      puppet_noop: yes
      manage_config: True
      puppet_reports: none
      futureparser: True
- {hosts: c, puppet: }
`)
	if err != nil {
		t.Fatal(err)
	}
	want := []playbooks.Play{
		{Name: "a,b", Hosts: "a,b", Action: &playbooks.Puppet{IsRole: true}, Source: "p.yaml:2", Ansible: &playbooks.Ansible{Strategy: "free", Params: map[string]any{}}},
		{
			Name: "git0*:!disabled", Hosts: "git0*:!disabled", Source: "p.yaml:6", Timeout: 90 * time.Second,
			Ansible: &playbooks.Ansible{Params: map[string]any{
				"manifest": "/opt/site.pp", "facts": map[string]any{"ref": "{{ hostvars.localhost.ref.stdout }}"}, "puppet_timeout": 90,
				"puppet_environment": "staging", "puppet_noop": true, "manage_config": true, "puppet_reports": "none", "futureparser": true,
			}},
			MaxFailPercentage: new(1.0), Serial: []playbooks.Batch{{Size: 30, Percent: true}},
			Action: &playbooks.Puppet{Manifest: "/opt/site.pp", Environment: "staging", Noop: true, IsRole: true, Facts: map[string]any{"ref": "{{ hostvars.localhost.ref.stdout }}"}},
		},
		{Name: "c", Hosts: "c", Action: &playbooks.Puppet{}, Source: "p.yaml:19"},
	}
	if diff := cmp.Diff(want, book.Plays); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsGiveTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "p.yaml: no plays here",
		"hosts: all\nrun: x":                  `p.yaml:1: no plays here; a playbook is a list`,
		"- hosts: all":                        "p.yaml:1: this play has no action; add one of",
		"- run: x":                            "p.yaml:1: this play has no hosts",
		"- hosts: !disabled\n  run: x":        "in quotes if it starts with !",
		"- hosts: all\n  pupet: {}":           `p.yaml:2: unknown key "pupet"; did you mean "puppet"?`,
		"- hosts: a\n  run: x\n  puppet: {}":  "p.yaml:3: this play has both run and puppet; make two plays",
		"- hosts: a\n  run: x\n  run: y":      `p.yaml:3: "run" is already set on line 2`,
		"- hosts: a\n  tasks: []":             "p.yaml:2: bridge does not run Ansible tasks; use a run play",
		"- hosts: a\n  roles:\n  - exim":      `p.yaml:3: bridge cannot run the Ansible role "exim"`,
		"- hosts: a\n  run: x\n  serial: 0":   `p.yaml:3: an entry of serial: "0" is not a batch size`,
		"- hosts: a\n  run: x\n  timeout: 5":  "p.yaml:3: timeout is not a length of time; write it with a unit",
		"- hosts: a\n  run: x\n  register: r": "p.yaml:3: register works only for a run play on localhost",
		"- hosts: a\n  run: x {{ y | z }}":    "p.yaml:2: what follows {{ is not an expression",
		"- hosts: a\n  run:":                  "p.yaml:2: run has no command",
		"- hosts: a\n\trun: x":                "p.yaml:2: not valid YAML: a tab in the indentation; indent with spaces",
		"- run: x\n  hosts: web\\d+":          "p.yaml:2: ",

		"- hosts: a\n  run: x\n  max_fail_percentage: 101": "p.yaml:3: max_fail_percentage is out of range",
		"- hosts: a\n  puppet: {}\n  read_only: true":      "p.yaml:3: read_only works only for a run play",
		"- hosts: a\n  puppet: {environment: a-b}":         `p.yaml:2: "a-b" is not a name that Puppet allows`,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
