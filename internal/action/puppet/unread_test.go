package puppet

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/secrets/vault"
)

const (
	book         = "plays/site.yaml"
	roleDefaults = "plays/roles/puppet/defaults/main.yaml"
	roleVars     = "plays/roles/puppet/vars/main/a.yml"
)

func withRole(keys string) string { return "- {hosts: web, roles: [{role: puppet, " + keys + "}]}" }

func ansibleConfig(sources, more string) string {
	return "{inventory: {sources: [" + sources + "]}, state_dir: state, puppet: {code: /srv/site/production}, playbooks: [" + book + "], " + more + "}"
}

// newAnsibleBench writes a site whose playbook has a folder of its own. The files are pairs of a name and a text.
func newAnsibleBench(t *testing.T, pairs ...string) *bench {
	t.Helper()
	files := map[string]string{
		"bridge.yaml": ansibleConfig("hosts", "secrets: {dir: secrets}"), "hosts": "[web]\nweb1", book: withRole(""), "ansible.cfg": "[defaults]\nroles_path = roles",
	}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = pairs[i+1]
	}
	return newBench(t, "", files)
}

// effects describes what differs from a plain run of web1, or else gives the play's error or its warnings.
func (b *bench) effects() string {
	g := b.play.Generation
	if err := cmp.Or(Engine{}.Check(b.t.Context(), b.play, false), g.CheckUnread(b.play.MatchedPlay)); err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), b.dir+"/", "")
	}
	a, h := describePlay(Engine{}, b.play), g.Fleet.Host("web1")
	a.warnUnused(h)
	if warnings := g.Warnings(); len(warnings) > 0 {
		return "warning: " + strings.ReplaceAll(strings.Join(warnings, "\n"), b.dir+"/", "")
	}
	o, optionsErr := a.optionsOf(h)
	facts, factsErr := a.factsOf(h)
	if err := cmp.Or(optionsErr, factsErr); err != nil {
		return "fails: " + strings.ReplaceAll(err.Error(), b.dir+"/", "")
	}
	all := fmt.Sprintf("noop=%t certname=%s environment=%s manifest=%s timeout=%s facts=%v ", o.noop, o.certname, o.environment, o.manifest, o.timeout, facts)
	return strings.TrimSpace(strings.NewReplacer("noop=false ", "", "certname=web1 ", "", "environment= ", "", "manifest= ", "", "timeout=0s ", "", "facts=map[] ", "").Replace(all))
}

// The order, and what hostvars holds, are those of ansible-playbook 2.14.
func TestTheRoleSeesVariablesInAnsiblesOrder(t *testing.T) {
	places := []string{
		roleVars, "plays/host_vars/web1.yml", "host_vars/web1.yml", "inline-host", "plays/group_vars/web.yml", "group_vars/web.yml",
		"plays/group_vars/all.yml", "group_vars/all.yml", "inline-group", roleDefaults,
	}
	for i, winner := range places {
		files, inline := []string{book, withRole("facts: {own: '{{ v }}', shared: '{{ hostvars.web1.v | default(0) }}'}")}, map[string]string{}
		for _, place := range places[i:] {
			files, inline[place] = append(files, place, "v: "+place), "v="+place
		}
		files = append(files, "hosts", "[web]\nweb1 "+inline["inline-host"]+"\n[web:vars]\n"+inline["inline-group"])
		shared := cmp.Or(map[string]string{roleVars: places[1], roleDefaults: "0"}[winner], winner)
		if got, want := newAnsibleBench(t, files...).effects(), "facts=map[own:"+winner+" shared:"+shared+"]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatAnsibleWouldHaveRead(t *testing.T) {
	const (
		noop             = "puppet_noop: true"
		beside, secret   = "plays/host_vars/web1.yaml", "secrets/host_vars/web1.yaml"
		besideAll        = "plays/{group,host}_vars"
		tasks, installed = "plays/roles/puppet/tasks/main.yml", "roles/puppet/tasks/main.yml"
		published        = "- {name: run puppet, ansible.builtin.puppet: {noop: no}}\n- debug: {var: x}"
		ownForm          = "- {hosts: web, puppet: {}}"
		publishedDefault = "{copy_hieradata: false, copy_puppet: false, manage_config: False, certname: '{{ ansible_fqdn }}', puppet_environment: production, puppet_timeout: 30m, puppet_hiera_datadir: /opt, puppet_server: puppet}"
		locked           = "!vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3030"
	)
	withPassword := ansibleConfig("hosts", "secrets: {vault_password_file: password}")
	for name, c := range map[string]struct {
		files []string
		want  string // all of the effects, or how a message starts
	}{
		"beside: a dry run":           {[]string{beside, noop}, "noop=true"},
		"beside: options":             {[]string{beside, "{certname: Other, manifest: b.pp, puppet_environment: production, puppet_timeout: 30m}"}, "certname=other environment=production manifest=b.pp timeout=30m0s"},
		"beside: used by a variable":  {[]string{"group_vars/all.yaml", "puppet_noop: '{{ frozen | default(false) }}'", beside, "frozen: yes"}, "noop=true"},
		"beside: another host's":      {[]string{book, withRole("facts: {a: '{{ hostvars.db.n | default(1) }}'}"), "hosts", "db\n[web]\nweb1", "plays/host_vars/db", "n: 2"}, "facts=map[a:2]"},
		"beside: the play's wins":     {[]string{book, withRole("manifest: a.pp"), beside, "manifest: b.pp"}, "manifest=a.pp"},
		"beside: its false wins too":  {[]string{book, withRole("puppet_noop: false"), beside, noop}, ""},
		"but not over the inventory":  {[]string{book, withRole("puppet_noop: false"), "host_vars/web1", noop}, "noop=true"},
		"beside: bridge's own form":   {[]string{book, ownForm, beside, noop}, ""},
		"beside: unsafe text":         {[]string{beside, "facts: {a: !unsafe '{{ b }}'}"}, "facts=map[a:{{ b }}]"},
		"beside: a broken file":       {[]string{beside, "a: ["}, "error: " + beside},
		"beside: another's is broken": {[]string{"hosts", "db\n[web]\nweb1", "plays/host_vars/db", "a: ["}, ""},
		"beside: and is needed":       {[]string{book, withRole("facts: {a: '{{ hostvars.db.n | default(1) }}'}"), "hosts", "db\n[web]\nweb1", "plays/host_vars/db", "a: ["}, "fails: "},
		"beside: it is secrets.dir":   {[]string{"bridge.yaml", ansibleConfig("hosts", "secrets: {dir: plays}"), "plays/group_vars/all.yaml", noop, "host_vars/web1", "puppet_noop: no"}, ""},
		"beside: replaced":            {[]string{beside, "mgmt_hieradata: /x"}, "warning: the variable mgmt_hieradata of Ansible's puppet role has no effect; name the folder as secrets.dir in bridge.yaml, and remove it from " + beside},

		"login: an address":       {[]string{"plays/group_vars/web/login.yml", "ansible_host: 192.0.2.1"}, "error: ansible_host, in " + besideAll},
		"login: by a variable":    {[]string{"host_vars/web1", "{ansible_host: '{{ ip }}', ip: 192.0.2.1}", beside, "ip: 192.0.2.2"}, "error: ansible_host, in"},
		"login: an unknown one":   {[]string{beside, "ansible_host: '{{ nowhere }}'"}, "error: ansible_host, in"},
		"login: a jump host":      {[]string{beside, "bridge_jump: 192.0.2.9"}, "error: bridge_jump, in"},
		"login: no SSH":           {[]string{beside, "ansible_connection: docker"}, "error: ansible_connection, in"},
		"login: a user":           {[]string{beside, "ansible_user: ubuntu"}, "warning: ansible_user, in " + besideAll},
		"login: as it is anyway":  {[]string{beside, "{ansible_port: 22, ansible_host: web1, ansible_user: root, ansible_connection: smart}"}, ""},
		"login: in the role":      {[]string{roleDefaults, "ansible_port: 2222"}, "error: ansible_port, in plays/roles/puppet,"},
		"login: will not decrypt": {[]string{"bridge.yaml", withPassword, "password", "#!/bin/sh\necho pw", roleDefaults, "ansible_port: " + locked}, "error: ansible_port, in"},
		"login: in secrets":       {[]string{secret, "ansible_host: marked-secret"}, "error: ansible_host, in " + secret},
		"login: perhaps beaten":   {[]string{secret, "ansible_host: marked-secret", "host_vars/web1", "ansible_host: 192.0.2.1"}, "warning: ansible_host, in " + secret},
		"login: in any play":      {[]string{book, ownForm, secret, "ansible_host: marked-secret"}, "warning: ansible_host, in " + secret},

		"secrets: a dry run":         {[]string{secret, noop}, "error: puppet_noop, in " + secret},
		"secrets: in any play":       {[]string{book, ownForm, secret, noop, "group_vars/all.yaml", "puppet_noop: no"}, "error: puppet_noop, in " + secret},
		"secrets: an environment":    {[]string{secret, "puppet_environment: marked-secret"}, "error: puppet_environment, in " + secret},
		"secrets: the usual one":     {[]string{secret, "{puppet_environment: production, puppet_noop: no}"}, ""},
		"secrets: perhaps data":      {[]string{secret, "certname: marked-secret"}, "warning: certname, in " + secret},
		"secrets: surely data":       {[]string{book, ownForm, secret, "manifest: marked-secret"}, ""},
		"secrets: used by a fact":    {[]string{book, withRole("facts: {a: '{{ b }}'}"), beside, "b: '{{ c | default(1) }}'", secret, "c: marked-secret"}, "warning: c, in " + secret},
		"secrets: only Hiera's":      {[]string{"secrets/fqdn/web1.yaml", noop}, ""},
		"secrets: in the inventory":  {[]string{secret, noop, "hosts", "[web]\nweb1 puppet_noop=yes"}, "noop=true"},
		"secrets: a source's folder": {[]string{"bridge.yaml", ansibleConfig("secrets/none, hosts", "secrets: {dir: secrets}"), "secrets/none", "[web]", secret, noop, "host_vars/web1", "puppet_noop: no"}, ""},

		"role: a default":               {[]string{roleDefaults, "{puppet_noop: true, puppet_environment: staging}"}, "noop=true environment=staging"},
		"role: published defaults":      {[]string{roleDefaults, publishedDefault}, ""},
		"role: one of them in a fact":   {[]string{roleDefaults, publishedDefault, beside, "facts: {a: '{{ puppet_environment }}'}"}, "facts=map[a:production]"},
		"role: replaced":                {[]string{roleVars, "mgmt_hieradata: /x"}, "warning: the variable mgmt_hieradata of"},
		"role: merged mappings":         {[]string{"ansible.cfg", "[defaults]\nhash_behaviour = merge", roleVars, "facts: {a: 1}", beside, "facts: {b: 2}"}, "error: some keys of facts, in"},
		"role: a master":                {[]string{roleDefaults, "puppetmaster: puppet"}, "fails: the variable puppetmaster asks for a run against a master, and bridge runs puppet apply; remove it from " + roleDefaults},
		"role: a bad flag":              {[]string{roleVars, "puppet_noop: maybe", beside, noop}, "fails: the variable puppet_noop is neither true nor false; correct it in " + roleVars},
		"beside: a bad flag":            {[]string{roleDefaults, noop, beside, "puppet_noop: maybe"}, "fails: the variable puppet_noop is neither true nor false; correct it in " + beside},
		"inventory: a bad flag":         {[]string{roleDefaults, noop, "host_vars/web1", "puppet_noop: maybe"}, "fails: the variable puppet_noop is neither true nor false; correct it in the inventory"},
		"role: no password":             {[]string{roleDefaults, "$ANSIBLE_VAULT;1.1;AES256\n3030"}, "warning: " + roleDefaults + " is encrypted"},
		"role: will not decrypt":        {[]string{"bridge.yaml", withPassword, "password", "#!/bin/sh\necho pw", roleDefaults, "puppet_noop: " + locked}, "fails: " + roleDefaults + ":1: puppet_noop is encrypted"},
		"role: tasks":                   {[]string{tasks, "- command: x"}, "error: " + tasks + ":1: bridge applies Puppet itself"},
		"role: a dependency":            {[]string{"plays/roles/puppet/meta/main.yml", "dependencies: [ntp]"}, "error: plays/roles/puppet/meta/main.yml:1: bridge applies"},
		"role: an added task":           {[]string{installed, published + "\n- block: [{name: run puppet, command: x}]"}, "error: " + installed + ":3: bridge applies"},
		"role: in an included file":     {[]string{installed, published, "roles/puppet/tasks/config.yml", "- command: x"}, "error: roles/puppet/tasks/config.yml:1:"},
		"role: a handler":               {[]string{installed, "- {name: run puppet, puppet: {}, notify: x}"}, "error: " + installed + ":1: bridge applies"},
		"role: on roles_path":           {[]string{"roles/puppet/defaults/main.yml", noop}, "noop=true"},
		"role: installed":               {[]string{installed, published}, ""},
		"ansible.cfg beside: its role":  {[]string{"plays/ansible.cfg", "[defaults]\nroles_path = lib", "plays/lib/puppet/defaults/main.yml", noop}, "noop=true"},
		"ansible.cfg beside: disagrees": {[]string{"plays/ansible.cfg", "[defaults]\nany_errors_fatal = yes"}, "error: ansible.cfg and plays/ansible.cfg differ"},

		"copy_hieradata":               {[]string{book, withRole("copy_hieradata: true, copy_puppet: true, manage_config: false")}, ""},
		"copy_hieradata, no folder":    {[]string{book, withRole("copy_hieradata: true"), "bridge.yaml", ansibleConfig("hosts", "")}, "error: copy_hieradata, in " + book},
		"copy_hieradata as a variable": {[]string{"group_vars/all.yaml", "copy_hieradata: yes", "bridge.yaml", ansibleConfig("hosts", "")}, "error: copy_hieradata, in the inventory"},
		"copy_hieradata off":           {[]string{book, withRole("copy_hieradata: false")}, "warning: copy_hieradata, in"},
		"copy_puppet off":              {[]string{beside, "copy_puppet: false"}, "warning: copy_puppet, in " + besideAll},
		"copy_puppet off in secrets":   {[]string{secret, "copy_puppet: false"}, "warning: copy_puppet, in " + secret},
		"manage_config":                {[]string{roleDefaults, "manage_config: true"}, "warning: manage_config, in plays/roles/puppet,"},
		"futureparser":                 {[]string{book, withRole("futureparser: true")}, "warning: futureparser, in"},
		"manifest_base elsewhere":      {[]string{book, withRole("manifest_base: /srv/other")}, "warning: manifest_base, in"},
		"manifest_base agrees":         {[]string{book, withRole("manifest_base: /srv/site/")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := newAnsibleBench(t, c.files...).effects()
			matches := got == c.want || strings.Contains(c.want, ": ") && strings.HasPrefix(got, c.want)
			if !matches || strings.Contains(got, "marked-secret") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEncryptedVariablesBeyondTheInventoryAreSecrets(t *testing.T) {
	password := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(password, []byte("a password"), 0o600))
	encrypted := func(text string) string {
		data, err := vault.NewKey(password).Encrypt([]byte(text), nil)
		must(t, err)
		return string(data)
	}
	b := newAnsibleBench(t, "bridge.yaml", "{inventory: {sources: [hosts]}, state_dir: state, puppet: {code: envs/production}, playbooks: ["+book+"], secrets: {vault_password_file: "+password+"}}",
		book, withRole("facts: {a: '{{ a }}', b: '{{ b }}', shared: '{{ hostvars.web1.a | default(0) }}'}"),
		"plays/group_vars/web.yml", encrypted("a: beside-the-playbook"), roleDefaults, encrypted("b: within-the-role"))
	wantText(t, b.effects(), "facts=map[a:beside-the-playbook b:within-the-role shared:0]")
	if masked := b.play.Generation.Mask.String("beside-the-playbook within-the-role"); strings.Contains(masked, "-the-") {
		t.Errorf("the mask leaves %q", masked)
	}
	confided := action.Confided{}
	must(t, b.load().confide(b.play.Matched[0], confided))
	wantText(t, confided, "the variable a:", "the variable b:")
}
