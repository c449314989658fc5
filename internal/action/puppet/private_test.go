package puppet

import (
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// newPrivateBench has empty files in its code, and a hierarchy of some paths.
func newPrivateBench(t *testing.T, puppet, levels, names string, more map[string]string) *bench {
	files := map[string]string{
		"hosts": "db1.test\n[web]\nweb1.test puppet_extensions=\"{'pp_role': 'web'}\"", "envs/production/hiera.yaml": plainHierarchy(strings.Fields(levels)...),
	}
	for name := range strings.FieldsSeq(names) {
		files["envs/production/"+name] = "k: v"
	}
	maps.Copy(files, more)
	return newBench(t, "{code: envs/production, compile: host"+puppet+"}", files)
}

// sent returns what the last job of web1's turn lets it read.
func (b *bench) sent() string {
	b.t.Helper()
	jobs, _, err := b.apply(b.load(), "web1.test")
	must(b.t, err)
	return readable(b.t, jobs[len(jobs)-1])
}

func TestADataFileGoesOnlyToHostsThatReachIt(t *testing.T) {
	for name, test := range map[string]struct {
		puppet, levels, own, others string
		files                       map[string]string
	}{
		"certname":  {levels: "nodes/%{trusted.certname}.yaml common.yaml", own: "data/common.yaml data/nodes/web1.test.yaml", others: "data/nodes/db1.test.yaml data/nodes/gone.yaml"},
		"extension": {levels: "%{trusted.extensions.pp_role}.yaml common.yaml", own: "data/common.yaml data/web.yaml", others: "data/db.yaml data/db/primary.yaml"},
		"fqdn":      {levels: "a/%{::fqdn}.yaml b/%{facts.networking.hostname}.yaml", own: "data/a/web1.test.yaml data/b/web1.yaml", others: "data/a/db1.test.yaml data/b/db1.yaml"},
		"a fact that only the host knows": {
			levels: "os/%{facts.os.family}.yaml %{trusted.certname}/%{facts.os.family}.yaml",
			own:    "data/os/Debian.yaml data/os/RedHat.yaml data/web1.test/Debian.yaml", others: "data/db1.test/Debian.yaml",
		},
		"one folder for all levels": {levels: "%{::fqdn}.yaml %{::osfamily}.yaml common.yaml", own: "data/Debian.yaml data/common.yaml data/web1.test.yaml", others: "data/db1.test.yaml"},
		"short names in one folder": {levels: "%{::fqdn}.yaml %{::osfamily}.yaml", own: "data/Debian.yaml", others: "data/db1.test.yaml", files: map[string]string{"hosts": "db1\nweb1.test"}},
		"paths that overlap": {
			own: "data/Debian/12.yaml data/nodes/web1.test.yaml", others: "data/nodes/db1.test.yaml data/nodes/gone.yaml",
			files: map[string]string{"envs/production/hiera.yaml": "version: 5\nhierarchy: [{name: a, paths: ['nodes/%{trusted.certname}.yaml', '%{os.name}/%{os.release.major}.yaml']}]"},
		},
		"a folder for each environment": {
			levels: "%{environment}/%{trusted.certname}.yaml %{environment}/%{osfamily}.yaml",
			own:    "data/production/Debian.yaml data/production/web1.test.yaml", others: "data/production/db1.test.yaml data/staging/Debian.yaml",
		},
		"groups": {
			own: "data/all.yaml data/web.yaml", others: "data/db.yaml",
			files: map[string]string{"envs/production/hiera.yaml": "version: 5\nhierarchy: [{name: g, mapped_paths: [facts.bridge.groups, g, '%{g}.yaml']}]"},
		},
		"the ENC and the play": {
			puppet: ", enc: enc", levels: "dc/%{dc}.yaml tier/%{facts.tier}.yaml", own: "data/dc/east.yaml data/tier/front.yaml", others: "data/dc/west.yaml data/tier/back.yaml",
			files: map[string]string{"enc": "#!/bin/sh\necho 'parameters: {dc: east}'", "site.yaml": "- {hosts: all, puppet: {facts: {tier: front}}}"},
		},
		"backups": {
			levels: "nodes/%{trusted.certname}.yaml %{trusted.extensions.pp_role}.yaml", own: "data/README data/web.yaml",
			others: "data/nodes/db1.test.yaml~ data/nodes/.db1.test.yaml.swp data/nodes/db1.test.yml data/db.yaml.bak",
		},
		"version 4": {
			own: "data/web1.test.yaml", others: "data/db1.test.yaml",
			files: map[string]string{"envs/production/hiera.yaml": "version: 4\nhierarchy: [{name: n, backend: yaml, path: '%{trusted.certname}'}]"},
		},
		"version 3": {
			puppet: ", hiera_config: global.yaml", own: "old/common.yaml old/web1.test.yaml", others: "old/db1.test.yaml",
			files: map[string]string{"global.yaml": ":hierarchy: ['%{::clientcert}', common]\n:yaml:\n  :datadir: '%{settings::environmentpath}/%{environment}/old'"},
		},
		"a module's data": {
			own: "modules/m/data/web1.test.yaml modules/m/hiera.yaml", others: "modules/m/data/db1.test.yaml",
			files: map[string]string{"envs/production/modules/m/hiera.yaml": plainHierarchy("%{trusted.certname}.yaml")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := newPrivateBench(t, test.puppet, test.levels, test.own+" "+test.others, test.files).sent(); got != test.own {
				t.Errorf("got %s, want %s", got, test.own)
			}
		})
	}
}

func TestAHierarchyAsPeopleSaveIt(t *testing.T) {
	const good = "version: 5\nhierarchy:\n  - name: n\n    path: nodes/%{trusted.certname}.yaml\n"
	for text, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"):  "",
		"---\n" + good + "...\n":                           "",
		strings.Replace(good, "  - ", "\t- ", 1):           "hiera.yaml:3",
		strings.Replace(good, "hierarchy", "heirarchy", 1): `hiera.yaml:2: Hiera has no key "heirarchy"`,
		strings.Replace(good, "version: 5", "", 1):         "does not say version: 5",
		"": "remove the file if it is empty",
	} {
		b := newPrivateBench(t, "", "", "data/nodes/web1.test.yaml data/nodes/db1.test.yaml", map[string]string{"envs/production/hiera.yaml": text})
		jobs, _, err := b.apply(b.load(), "web1.test")
		if wantText(t, err, want); want == "" && b.sent() != "data/nodes/web1.test.yaml" || want != "" && len(jobs) > 0 {
			t.Errorf("with %q, got %v and %d jobs", text, err, len(jobs))
		}
	}
}

func TestFilesThatGitDoesNotTrack(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----\nAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n-----END PRIVATE KEY-----"
	b := newPrivateBench(t, "", "private/%{trusted.certname}.yaml private/%{osfamily}.yaml private/common.yaml",
		"data/private/web1.test.yaml data/private/db1.test.yaml data/private/Debian.yaml data/private/common.yaml tight closed/open new modules/m/templates/t modules/m/files/tight private/files/db1",
		map[string]string{"envs/production/.gitignore": "private\nmodules", "envs/production/committed.pem": key, "envs/production/own.pem": key, "envs/production/modules/m/files/own.pem": key, "envs/production/committed": ""})
	script := exec.Command("sh", "-ec", `git init -q; git add .gitignore committed* manifests; chmod 600 committed tight modules/m/files/tight; chmod 700 closed`)
	script.Dir = filepath.Join(b.dir, "envs/production")
	must(t, script.Run())
	const want = ".gitignore committed committed.pem data/private/common.yaml data/private/web1.test.yaml modules/m/files/own.pem modules/m/files/tight modules/m/templates/t new"
	if got := b.sent(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if warnings := strings.Join(b.play.Generation.Warnings(), "\n"); !strings.Contains(warnings, "private key in "+script.Dir+"/modules/m/files/own.pem,") {
		t.Errorf("got the warnings %q", warnings)
	}
	b.ownFacts = "{}"
	for file, why := range map[string]string{"data/private/Debian.yaml": "is ignored by git", "tight": "is less readable", "own.pem": "holds a private key"} {
		b.looksFor = file
		_, _, err := b.apply(b.load(), "web1.test")
		wantText(t, err, file, why, "puppet.compile: bastion")
	}
}

func TestFactsThatChooseFilesKeepTheirAcceptedValues(t *testing.T) {
	b := newPrivateBench(t, ", trusted_facts: [role]", "nodes/%{::fqdn}.yaml roles/%{facts.role}.yaml",
		"data/nodes/web1.internal.yaml data/nodes/db1.test.yaml data/roles/web.yaml data/roles/db.yaml", nil)
	b.ownFacts = `{"fqdn": "web1.internal", "role": "web"}`
	for _, wantJobs := range []int{2, 1} {
		jobs, _, err := b.apply(b.load(), "web1.test")
		must(t, err)
		if got := readable(t, jobs[len(jobs)-1]); got != "data/nodes/web1.internal.yaml data/roles/web.yaml" || len(jobs) != wantJobs {
			t.Errorf("got %s in %d jobs", got, len(jobs))
		}
	}

	b.ownFacts, b.looksFor = `{"fqdn": "web1.internal", "role": "db"}`, "data/roles/db.yaml"
	_, _, err := b.apply(b.load(), "web1.test")
	wantText(t, err, `role was "web", and is now "db"`, "bridge accept web1.test")
	g := b.play.Generation
	for _, noop := range []bool{true, false} {
		waiting, err := Accept(g, g.Fleet.Host("web1.test"), noop)
		must(t, err)
		wantText(t, waiting.Files, "data/roles/db.yaml")
		if _, _, err := b.apply(b.load(), "web1.test"); (err != nil) != noop {
			t.Errorf("after accepting with noop %t, got %v", noop, err)
		}
	}
}

func TestAHostDoesNotLoseItsFileInSilence(t *testing.T) {
	b := newPrivateBench(t, ", trusted_facts: [role, rack]", "roles/%{facts.role}.yaml racks/%{facts.rack}.yaml nodes/%{fqdn}.yaml", "data/roles/web.yaml data/nodes/web1.test.yaml", nil)
	b.ownFacts = `{"fqdn": "web1.novalocal", "role": "web", "rack": "r1"}`
	wantText(t, b.sent(), "data/roles/web.yaml")
	b.ownFacts = `{"fqdn": "web1.test", "role": "web", "rack": "r2"}`
	wantText(t, b.sent(), "data/nodes/web1.test.yaml data/roles/web.yaml")
	b.ownFacts = `{"fqdn": "web1.test", "rack": "r1"}`
	_, _, err := b.apply(b.load(), "web1.test")
	wantText(t, err, "data/roles/web.yaml", `role was "web", and is now not set`)
}

func TestAHostDoesNotGetAnothersNameOnFirstContact(t *testing.T) {
	b := newPrivateBench(t, "", "nodes/%{::fqdn}.yaml", "data/nodes/db1.test.yaml", nil)
	b.ownFacts, b.looksFor = `{"fqdn": "db1.test"}`, "data/nodes/db1.test.yaml"
	_, _, err := b.apply(b.load(), "web1.test")
	wantText(t, err, `fqdn was "web1.test", and is now "db1.test"`)
}
