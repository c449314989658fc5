package puppet

import (
	"os"
	"testing"
)

func TestWhatCheckSays(t *testing.T) {
	const code = "envs/production/"
	plainLevels := plainHierarchy("nodes/%{facts.fqdn}.yaml", "os/%{osfamily}.yaml", "common.yaml")
	for name, test := range map[string]struct {
		puppet         string
		files          map[string]string
		errs, warnings []string
	}{
		"a level by fqdn, or by a variable": {files: map[string]string{
			code + "hiera.yaml": hierarchy("nodes/%{::fqdn}.yaml", "roles/%{role}.yaml"), code + "data/nodes/b.yaml": "k: ENCRYPT[v]", code + "data/roles/b.yaml": "k: ENCRYPT[v]",
		}},
		"eyaml on hosts": {
			puppet: ", compile: host", files: map[string]string{code + "hiera.yaml": hierarchy("common.yaml"), code + "data/common.yaml": "k: ENCRYPT[v]"},
			errs: []string{"data/common.yaml has encrypted values, which only a compile on the bastion decrypts"},
		},
		"a value for a plugin of eyaml": {files: map[string]string{code + "hiera.yaml": hierarchy("common.yaml"), code + "data/common.yaml": "k: ENC[GPG,hQEM]"}},
		"a module's level": {
			files: map[string]string{code + "modules/m/hiera.yaml": hierarchy("%{facts.os.name}.yaml"), code + "modules/m/data/x.yaml": "k: ENCRYPT[v]"},
			errs:  []string{"modules/m/hiera.yaml:4: ", "add os.name to puppet.trusted_facts"},
		},
		"untrusted facts that reach nothing more": {files: map[string]string{
			code + "hiera.yaml": hierarchy("%{facts.osfamily}.yaml", "common.yaml"), code + "data/common.yaml": "k: ENCRYPT[v]", code + "data/Debian.yaml": "k: v",
		}},
		"a play's fact, registered later": {files: map[string]string{
			"site.yaml": "- {hosts: all, puppet: {facts: {ref: '{{ ref }}'}}}", code + "hiera.yaml": hierarchy("%{ref}.yaml"), code + "data/x.yaml": "k: ENCRYPT[v]",
		}},
		"a damaged value": {
			files: map[string]string{code + "hiera.yaml": hierarchy("common.yaml"), code + "data/common.yaml": "\nk: ENC[PKCS7,MIIB]"},
			errs:  []string{"data/common.yaml:2: cannot be decrypted"},
		},
		"hidden keys": {
			files: map[string]string{
				code + "hiera.yaml": plainLevels, code + "data/nodes/a.yaml": "\ntoken: x", code + "data/os/Debian.yaml": "mirror: x", "secrets/common.yaml": "{token: y, mirror: y}",
			},
			warnings: []string{"data/nodes/a.yaml:2: token is hidden by the same key in secrets/common.yaml", "Debian.yaml:1: mirror is hidden"},
		},
		"defaults that secrets override": {files: map[string]string{
			code + "hiera.yaml": plainLevels, code + "data/common.yaml": "token: x", code + "data/os/Debian.yaml": "{own: x, lookup_options: {}}", code + "data/nodes/b.yaml": "token: x",
			"secrets/common.yaml": "{token: y, lookup_options: {}}", "secrets/host_vars/a.yaml": "own: y",
		}},
		"a datadir beside the code": {
			files: map[string]string{code + "hiera.yaml": "version: 5\nhierarchy: [{name: n, datadir: ../data, path: x}]", "envs/data/x": ""},
			errs:  []string{"hiera.yaml:2: the datadir ../data does not reach hosts"},
		},
		"the master's own hiera.yaml": {
			puppet:   ", hiera_config: global.yaml",
			files:    map[string]string{"global.yaml": ":yaml:\n  :datadir: $SITE/envs/%{::environment}/hieradata", code + "hieradata/x": ""},
			warnings: []string{"global.yaml:2: the datadir envs/production/hieradata is not shipped"},
		},
		"data without a hiera.yaml": {files: map[string]string{code + "hieradata/x": ""}, warnings: []string{"nothing reads " + code + "hieradata"}},
		"modules beside the code": {
			files:    map[string]string{code + "environment.conf": "modulepath = ../shared:modules", "envs/shared/m/x": ""},
			warnings: []string{"the modules in envs/shared are not shipped"},
		},
		"two manifests": {
			puppet: ", manifest: manifests", files: map[string]string{code + "environment.conf": "manifest = other.pp"},
			warnings: []string{"environment.conf sets manifest = other.pp"},
		},
		"one manifest, named twice": {puppet: ", manifest: manifests", files: map[string]string{code + "environment.conf": "manifest = ./manifests/"}},
		"modules that are listed":   {puppet: ", modules: [envs/shared]", files: map[string]string{code + "environment.conf": "modulepath = ../shared", "envs/shared/m/x": ""}},
		"collectors on hosts": {
			files:    map[string]string{code + "manifests/site.pp": "# File <<| |>>\nA::B <<| |>> -> Sshkey <<| |>>"},
			warnings: []string{"site.pp:2 collects exported A::B", "site.pp:2 collects exported Sshkey"},
		},
		"collectors on the bastion": {puppet: ", compile: bastion", files: map[string]string{code + "manifests/site.pp": "Sshkey <<| |>>"}},
		"a datadir that the bastion lacks": {
			puppet: ", compile: bastion", files: map[string]string{code + "hiera.yaml": "version: 5\nhierarchy: [{name: n, datadir: $SITE/private, path: x}]"},
			errs: []string{"hiera.yaml:2: the datadir private is not on the bastion"},
		},
		"a master's config that is missing": {puppet: ", master_config: puppet.conf", errs: []string{"since the site has puppet.master_config", "correct puppet.master_config"}},
		"an unknown user":                   {puppet: ", compile: bastion, compile_user: no-such-user", errs: rootOnly("correct puppet.compile_user")},
	} {
		t.Run(name, func(t *testing.T) {
			errs, warnings := newBench(t, "{code: envs/production"+test.puppet+"}", test.files).lint()
			wantText(t, errs, test.errs...)
			wantText(t, warnings, test.warnings...)
			if test.errs == nil && errs != "" || test.warnings == nil && warnings != "" {
				t.Errorf("got the errors %q and the warnings %q", errs, warnings)
			}
		})
	}
}

// rootOnly returns errors that only root gets.
func rootOnly(errs ...string) []string {
	if os.Geteuid() != 0 {
		return nil
	}
	return errs
}

func TestWhereASiteCompiles(t *testing.T) {
	eyaml := map[string]string{"envs/production/hiera.yaml": hierarchy("common.yaml")}
	role := map[string]string{"site.yaml": "- {hosts: all, roles: [puppet]}"}
	for _, test := range []struct {
		puppet string
		files  map[string]string
		want   place
	}{
		{"code: envs/production", nil, place{guarded: true}},
		{"code: envs/production, exports: ignore", nil, place{guarded: true}},
		{"code: envs/production, exports: {File: {from: all, to: all}}", nil, place{onBastion: true, guarded: true}},
		{"code: envs/production", eyaml, place{onBastion: true, guarded: true}},
		{"code: envs/production, hiera_config: v3.yaml", map[string]string{"v3.yaml": ":eyaml: {:datadir: /data}"}, place{onBastion: true, guarded: true}},
		{"code: envs/production, enc: enc", nil, place{onBastion: true, guarded: true}},
		{"environments: envs", nil, place{onBastion: true, guarded: true}},
		{"environments: envs", role, place{}},
		{"environments: envs, compile: host", nil, place{}},
		{"environments: envs, compile: bastion", role, place{onBastion: true}},
	} {
		b := newBench(t, "{"+test.puppet+"}", test.files)
		got := placeOf(b.play.Generation, describePlay(Engine{}, b.play).Play)
		if got.because = ""; got != test.want {
			t.Errorf("%s with %v: got %+v", test.puppet, test.files, got)
		}
	}
}
