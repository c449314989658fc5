package playbooks_test

import (
	"strings"
	"testing"

	"bridge/internal/ansible/template"
	"bridge/playbooks"
)

func TestJinjaStatementsAreRefusedInAnsiblePlays(t *testing.T) {
	for _, text := range []string{
		`- {hosts: a, roles: [{role: puppet, facts: {a: "{% if true %}x{% endif %}"}}]}`,
		`- {hosts: a, roles: [{role: puppet, facts: {a: [{b: "{{ c }}{# why #}"}]}}]}`,
		`- {hosts: a, roles: [{role: puppet, manifest: "{% if a %}b{% endif %}"}]}`,
		`- {hosts: "{% if a %} web {% endif %}", roles: [puppet]}`,
		`- {hosts: localhost, tasks: [{git: {repo: r, clone: no, version: "{% if a %}b{% endif %}"}, register: r}]}`,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "p.yaml:1: Ansible evaluates {% %}") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTextThatIsNoStatementIsKept(t *testing.T) {
	for play, want := range map[string]string{
		`roles: [{role: puppet, facts: {a: !unsafe "{{ x }}{% y %}"}}]`: "{{ x }}{% y %}",
		`roles: [{role: puppet, facts: !unsafe {a: "{{ x }}"}}]`:        "{{ x }}",
		`roles: [{role: puppet, facts: {a: "{{ '{%' }} y %}"}}]`:        "{% y %}",
		`roles: [{role: puppet, facts: {a: "${#list}"}}]`:               "${#list}",
		`puppet: {facts: {a: "{% y %}"}}`:                               "{% y %}",
	} {
		book, err := load(t, "- {hosts: a, "+play+"}")
		if err != nil {
			t.Fatal(err)
		}
		got, err := template.Value(book.Plays[0].Action.(*playbooks.Puppet).Facts["a"], func(string) any { return nil })
		if got != want {
			t.Errorf("%s: got %v and %v, want %s", play, got, err, want)
		}
	}
}
