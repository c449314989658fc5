package deploy

import (
	"fmt"
	"strings"
	"testing"
)

// The precedence of each place is that of ansible-playbook 2.14.
func TestWhatAnsibleWouldHaveRead(t *testing.T) {
	const (
		book, noop       = "plays/site.yaml", "puppet_noop: true"
		beside, secret   = "plays/host_vars/web1.yaml", "secrets/host_vars/web1.yaml"
		defaults, tasks  = "plays/roles/puppet/defaults/main.yaml", "plays/roles/puppet/tasks/main.yml"
		installed        = "roles/puppet/tasks/main.yml"
		published        = "- {name: run puppet, ansible.builtin.puppet: {noop: no}}\n- debug: {var: x}"
		ownForm          = "- {hosts: web, puppet: {}}"
		publishedDefault = "{copy_hieradata: false, copy_puppet: false, manage_config: False, certname: '{{ ansible_fqdn }}', puppet_environment: production, puppet_timeout: 30m, puppet_hiera_datadir: /opt}"
	)
	role := func(keys string) string { return "- {hosts: web, roles: [{role: puppet, " + keys + "}]}" }
	config := func(sources, more string) string {
		return "{inventory: {sources: [" + sources + "]}, ssh: {known_hosts: known_hosts}, state_dir: state, log_dir: logs, playbooks: [" + book + "], " + more + "}"
	}
	for name, c := range map[string]struct {
		files []string
		want  string // how the error or the warning starts, or "" for neither
	}{
		"beside: a dry run":           {[]string{beside, noop}, "error: puppet_noop, in " + beside},
		"beside: an address":          {[]string{"plays/group_vars/web/login.yml", "ansible_host: 192.0.2.1"}, "error: ansible_host, in plays/group_vars/web,"},
		"beside: a user":              {[]string{beside, "ansible_user: ubuntu"}, "warning: ansible_user, in " + beside},
		"beside: used by a fact":      {[]string{book, role("facts: {a: '{{ tier | default(1) }}'}"), beside, "tier: 2"}, "error: tier, in"},
		"beside: used by a variable":  {[]string{"group_vars/all.yaml", "puppet_noop: '{{ frozen | default(false) }}'", beside, "frozen: yes"}, "error: frozen, in"},
		"beside: another host's":      {[]string{book, role("facts: {a: '{{ hostvars.db.n | default(1) }}'}"), "hosts", "db\n[web]\nweb1", "plays/host_vars/db", "n: 2"}, "error: n, in"},
		"beside: beats the inventory": {[]string{"group_vars/web.yaml", "manifest: a.pp", "plays/group_vars/web.yaml", "manifest: b.pp"}, "error: manifest, in"},
		"beside: is beaten":           {[]string{"group_vars/web.yaml", "manifest: a.pp", "plays/group_vars/all.yaml", "manifest: b.pp"}, ""},
		"beside: the play's wins":     {[]string{book, role("manifest: a.pp"), beside, "manifest: b.pp"}, ""},
		"beside: its false wins too":  {[]string{book, role("puppet_noop: false"), beside, noop}, ""},
		"beside: a jump host":         {[]string{beside, "ansible_ssh_common_args: -J gw"}, "error: ansible_ssh_common_args, in"},
		"beside: other arguments":     {[]string{beside, "ansible_ssh_args: -C"}, "warning: ansible_ssh_args, in"},
		"beside: nothing that counts": {[]string{beside, "{ntp: a, puppet_noop: no, ansible_port: 22}", "plays/host_vars/gone.yaml", noop}, ""},
		"beside: the last source":     {[]string{"bridge.yaml", config("hosts, plays/none", ""), "plays/none", "", beside, noop}, ""},
		"beside: an earlier source":   {[]string{"bridge.yaml", config("plays/none, hosts", ""), "plays/none", "", beside, noop, "host_vars/web1", "puppet_noop: no"}, "error: puppet_noop, in"},
		"beside: it is secrets.dir":   {[]string{"bridge.yaml", config("hosts", "secrets: {dir: plays}"), beside, "password: marked-secret"}, ""},
		"beside: bridge's own form":   {[]string{book, ownForm, beside, noop}, ""},

		"secrets: a dry run":         {[]string{secret, noop}, "error: puppet_noop, in " + secret},
		"secrets: in any play":       {[]string{book, ownForm, secret, noop, "group_vars/all.yaml", "puppet_noop: no"}, "error: puppet_noop, in " + secret},
		"secrets: an address":        {[]string{secret, "ansible_host: marked-secret"}, "error: ansible_host, in " + secret},
		"secrets: perhaps data":      {[]string{secret, "certname: marked-secret"}, "warning: certname, in " + secret},
		"secrets: only Hiera's":      {[]string{"secrets/fqdn/web1.yaml", noop}, ""},
		"secrets: in the inventory":  {[]string{secret, noop, "hosts", "[web]\nweb1 puppet_noop=yes"}, ""},
		"secrets: a source's folder": {[]string{"bridge.yaml", config("hosts, secrets/none", "secrets: {dir: secrets}"), "secrets/none", "", secret, noop}, ""},

		"role: a default":               {[]string{defaults, noop}, "error: puppet_noop, in " + defaults},
		"role: a beaten default":        {[]string{defaults, noop, "group_vars/all.yaml", "puppet_noop: no"}, ""},
		"role: published defaults":      {[]string{defaults, publishedDefault}, ""},
		"role: vars":                    {[]string{"plays/roles/puppet/vars/main/a.yml", noop, "group_vars/all.yaml", "puppet_noop: no"}, "error: puppet_noop, in"},
		"role: encrypted":               {[]string{defaults, "$ANSIBLE_VAULT;1.1;AES256\n3030"}, "warning: the variables in " + defaults},
		"role: tasks":                   {[]string{tasks, "- command: x"}, "error: " + tasks + ":1: bridge applies Puppet itself"},
		"role: a dependency":            {[]string{"plays/roles/puppet/meta/main.yml", "dependencies: [ntp]"}, "error: plays/roles/puppet/meta/main.yml:1: bridge applies"},
		"role: an added task":           {[]string{installed, published + "\n- block: [{name: run puppet, command: x}]"}, "error: " + installed + ":3: bridge applies"},
		"role: in an included file":     {[]string{installed, published, "roles/puppet/tasks/config.yml", "- command: x"}, "error: roles/puppet/tasks/config.yml:1:"},
		"role: a handler":               {[]string{installed, "- {name: run puppet, puppet: {}, notify: x}"}, "error: " + installed + ":1: bridge applies"},
		"ansible.cfg beside: its role":  {[]string{"plays/ansible.cfg", "[defaults]\nroles_path = lib", "plays/lib/puppet/defaults/main.yml", noop}, "error: puppet_noop, in plays/lib"},
		"ansible.cfg beside: disagrees": {[]string{"plays/ansible.cfg", "[defaults]\nany_errors_fatal = yes"}, "error: ansible.cfg and plays/ansible.cfg differ"},
		"role: on roles_path":           {[]string{"roles/puppet/defaults/main.yml", noop}, "error: puppet_noop, in roles/puppet"},
		"role: installed":               {[]string{installed, published}, ""},

		"copy_hieradata":               {[]string{book, role("copy_hieradata: true, copy_puppet: true, manage_config: false")}, ""},
		"copy_hieradata, no folder":    {[]string{book, role("copy_hieradata: true"), "bridge.yaml", config("hosts", "")}, "error: copy_hieradata, in " + book},
		"copy_hieradata as a variable": {[]string{"group_vars/all.yaml", "copy_hieradata: yes", "bridge.yaml", config("hosts", "")}, "error: copy_hieradata, in the inventory"},
		"copy_hieradata off":           {[]string{book, role("copy_hieradata: false")}, "warning: copy_hieradata, in"},
		"copy_puppet off":              {[]string{beside, "copy_puppet: false"}, "warning: copy_puppet, in " + beside},
		"manage_config":                {[]string{book, role("manage_config: true")}, "warning: manage_config, in"},
		"futureparser":                 {[]string{book, role("futureparser: true")}, "warning: futureparser, in"},
		"manifest_base elsewhere":      {[]string{book, role("manifest_base: /srv/other"), "bridge.yaml", config("hosts", "puppet: {code: /srv/site/production}")}, "warning: manifest_base, in"},
		"manifest_base agrees":         {[]string{book, role("manifest_base: /srv/site/"), "bridge.yaml", config("hosts", "puppet: {code: /srv/site/production}")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBastion(t, "["+book+"]", book, role(""), "ansible.cfg", "[defaults]\nroles_path = roles")
			b.write(c.files...)
			rec, err := b.try(Request{})
			var got string
			for _, warning := range b.warnings {
				got += "warning: " + warning
			}
			if err != nil {
				b.equal(rec == nil, true)
				got += strings.Replace(fmt.Sprint("error: ", err), b.dir+"/"+book+":1: ", "", 1)
			}
			got = strings.ReplaceAll(got, b.dir+"/", "")
			if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" || strings.Contains(got, "marked-secret") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestVariablesThatArriveDuringARunAreFound(t *testing.T) {
	b := newBastion(t, "[plays/site.yaml]", "plays/host_vars/.keep", "", "plays/site.yaml",
		"- {hosts: web2, roles: [puppet]}\n- {hosts: localhost, run: 'echo puppet_noop: true >plays/host_vars/web1'}\n- {hosts: web1, roles: [puppet]}")
	b.contains(b.run(Request{}, "web2 unchanged", "localhost changed").Errors, "puppet_noop, in")
}
