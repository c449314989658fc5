package playbooks_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/ansible/template"
	"bridge/playbooks"
)

func TestGitTasksBecomePlaysInAnsiblesOrder(t *testing.T) {
	book, err := load(t, `- hosts: "localhost:!disabled"
  connection: local
  tasks:
    - git: repo=https://git.example.org/config clone=no
      register: gitinfo
  roles: [puppet]
  pre_tasks: [{name: ask first, git: {repo: x, clone: false}, register: early}]
- {hosts: localhost, gather_facts: no, tasks: [{git: repo=x clone=no, register: alone}]}
`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range book.Plays {
		got = append(got, fmt.Sprint(p.Source, " ", p.Kind(), " ", p.Register, " ", p.ReadOnly))
	}
	want := []string{"p.yaml:7 run early.after true", "p.yaml:1 puppet  false", "p.yaml:4 run gitinfo.after true", "p.yaml:8 run alone.after true"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGitTaskFindsTheCommit(t *testing.T) {
	repo := t.TempDir() + "/it's $here"
	shell := func(script string, args ...string) (string, error) {
		out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
		return strings.TrimSpace(string(out)), err
	}
	out, err := shell(`git init -qb main "$1"; cd "$1"; git config user.name a; git config user.email a@b.test
		git commit -q --allow-empty -m 1; git tag -am note marked; git tag both; git rev-parse HEAD
		git commit -q --allow-empty -m 2; git branch both; git rev-parse HEAD`, repo)
	if err != nil {
		t.Fatal(out)
	}
	first, second, _ := strings.Cut(out, "\n")
	for version, want := range map[string]string{"HEAD": second, "marked": first, "both": second, first: first, "gone": "the repository has no branch or tag called gone"} {
		book, err := load(t, "- hosts: localhost\n  tasks:\n  - git: repo={{ where }} clone=no version='"+version+"'\n    register: r\n")
		if err != nil {
			t.Fatal(err)
		}
		command, err := template.Command(book.Plays[0].Action.(*playbooks.Run).Command, func(string) any { return repo })
		if err != nil {
			t.Fatal(err)
		}
		if got, err := shell("set +e; " + command); got != want || (err != nil) != (version == "gone") {
			t.Errorf("%s: got %q and %v, want %q", version, got, err, want)
		}
	}
}

func TestTasksAndFieldsThatAreRefused(t *testing.T) {
	const git = "- {hosts: localhost, tasks: [{git: repo=x clone=no, register: r}]}\n"
	const run = "- {hosts: localhost, run: x, register: r}\n"
	for text, want := range map[string]string{
		"- {hosts: localhost, tasks: [{git: repo=x dest=/y, register: r}]}":             "p.yaml:1: bridge runs a git task only with clone=no",
		"- {hosts: localhost, tasks: [{git: repo=x clone=no depth=1, register: r}]}":    `unknown key "depth"`,
		"- {hosts: localhost, tasks: [{git: repo=x clone=no, register: r, when: a}]}":   `unknown key "when"`,
		"- {hosts: localhost, tasks: [{git: repo=x clone=no, register: r}, {ping: 1}]}": "does not run Ansible tasks",
		"- {hosts: web, tasks: [{git: repo=x clone=no, register: r}]}":                  "does not run Ansible tasks",
		"- {hosts: web, connection: local, roles: [puppet]}":                            "remove connection",
		"- {hosts: web, puppet: {tags: 'a b'}}":                                         `"a b" is not a tag`,

		git + "- {hosts: a, puppet: {facts: {a: [\"{{ hostvars['localhost'].r.before }}\"]}}}": "p.yaml:2: r has no field before: what p.yaml:1 registers has only after",
		run + "- {hosts: a, run: x, check: \"x {{ r['rc'] }}\"}":                               "r has no field rc",
		run + "- {hosts: a, salt: {pillar: {a: ['{{ r.rc }}']}}}":                              "r has no field rc",
		run + "- {hosts: a, files: [{src: '{{ r.rc }}', dest: /x}]}":                           "r has no field rc",
		run + "- {hosts: a, certificate: {ca: c, key: /k, cert: /c, names: ['{{ r.rc }}']}}":   "r has no field rc",
		git + "- {hosts: a, run: 'x r.before {{ r.after }} {{ other.r.before }}'}":             "<nil>",
		run + "- {hosts: a, run: 'x {{ hostvars.localhost.r.stdout }} {{ r.upper() }}'}":       "<nil>",
	} {
		book, err := load(t, text)
		if err == nil {
			err = playbooks.CheckRegistered(book.Plays)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
