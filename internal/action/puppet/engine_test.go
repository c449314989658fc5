package puppet

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bridge/internal/remote"
)

func TestWhoChoosesTheEnvironment(t *testing.T) {
	for _, test := range []struct{ enc, play, variable, own, want, fails string }{
		{"enc", "play", "variable", "own", "enc", ""},
		{"", "play", "variable", "own", "play", ""},
		{"", "", "variable", "own", "variable", ""},
		{"", "", "", "own", "own", ""},
		{"", "", "", "", "production", ""},
		{"", "", "", "../envs/own", "", `its puppet.conf gives the environment "../envs/own", which is not a name`},
		{"", "", "varaible", "", "", `did you mean "variable"?`},
		{"gone", "", "", "", "", "the ENC gives the environment gone, which is not in"},
		{"", "", "broken", "", "", "no manifest at"},
		{"", "", "secret", "", "", "common.yaml has encrypted values, which only a compile on the bastion decrypts"},
	} {
		files := map[string]string{
			"enc":                          "#!/bin/sh\necho 'environment: " + test.enc + "'",
			"site.yaml":                    "- {hosts: all, puppet: {environment: '" + test.play + "'}}",
			"hosts":                        "a puppet_environment='" + test.variable + "'",
			"envs/broken/README":           "",
			"envs/secret/hiera.yaml":       hierarchy("common.yaml"),
			"envs/secret/data/common.yaml": "k: ENCRYPT[value]",
		}
		for _, name := range []string{"enc", "play", "variable", "own", "production", "secret"} {
			files["envs/"+name+"/manifests/site.pp"] = name
		}
		b := newBench(t, "{environments: envs, enc: enc, compile: host}", files)
		a := b.load()
		b.ownEnvironment = test.own
		b.write("envs/"+cmp.Or(test.want, "own")+"/manifests/site.pp", "changed after the play was loaded")
		jobs, _, err := b.apply(a, "a")
		if test.fails != "" {
			wantText(t, err, test.fails)
			if slices.ContainsFunc(jobs, func(job remote.Job) bool { return job.Code != nil || job.Secrets != nil }) {
				t.Errorf("%+v: the host was sent code or secrets", test)
			}
			continue
		}
		must(t, err)
		job := jobs[len(jobs)-1]
		if code, _ := job.Code.ReadFile("code/manifests/site.pp"); string(code) != test.want+"\n" {
			t.Errorf("%+v: got the code %q", test, code)
		}
		wantText(t, job.Command, "--environment="+test.want+" ")
	}
}

func TestAFailingENCLeavesItsHostUntouched(t *testing.T) {
	b := newBench(t, "{code: envs/production, enc: enc --flag, compile: host}", map[string]string{
		"hosts": "good\nhangs\nexits\nsilent\nfloods\nlist\nbroken",
		"enc": `#!/bin/sh
			echo "$2" >>asked
			case $1$2 in
			--flaggood) echo ':classes: [a]' ;;
			*hangs) sleep 600 & wait ;;
			*exits) echo 'classes: []'; echo no database >&2; exit 3 ;;
			*floods) yes ;;
			*list) echo '[a]' ;;
			*broken) echo 'classes: [' ;;
			esac`,
	})
	a := b.load()
	for range 2 {
		_, _, err := b.apply(a, "good")
		must(t, err)
	}
	if asked, _ := os.ReadFile(filepath.Join(b.dir, "asked")); string(asked) != "good\n" {
		t.Errorf("the ENC was asked about %q, want good, once", asked)
	}
	for _, test := range [][2]string{
		{"exits", "exit status 3: no database"}, {"silent", "not a mapping"}, {"floods", "more than the limit of 4 MiB"},
		{"list", "not a mapping"}, {"broken", "not valid YAML"}, {"hangs", "did not end within"},
	} {
		if test[0] == "hangs" {
			a.enc.timeout = 100 * time.Millisecond
		}
		jobs, _, err := b.apply(a, test[0])
		wantText(t, err, "the ENC failed", test[1], "--flag "+test[0])
		if len(jobs) > 0 {
			t.Errorf("%s was sent a job", test[0])
		}
	}
}

func TestTheRolesVariablesWorkFromTheInventory(t *testing.T) {
	b := newBench(t, "{code: envs/production}", map[string]string{
		"site.yaml": "- {hosts: all, roles: [puppet]}",
		"hosts":     "a\nunsure puppet_noop=maybe\nagent puppetmaster=puppet\nlisted puppet_extensions=[1]",
		"host_vars/a.yaml": `{puppet_noop: "{{ frozen }}", frozen: yes, puppet_debug: "on", show_diff: 1, puppet_timeout: 90, certname: Other, puppet_logdest: syslog,
 puppet_environment: staging, manifest: $SITE/envs/production/other.pp, facts: {Role: "{{ inventory_hostname }}"}, puppet_extensions: {pp_cost_center: 7}}`,
		"envs/production/other.pp": "",
	})
	a := b.load()
	jobs, result, err := b.apply(a, "a")
	must(t, err)
	wantText(t, jobs[0].Command, "noop=true", "--debug", " --show_diff", "--certname=other", "--environment=staging", "/code/other.pp")
	wantText(t, string(jobs[0].Files[0].Data)+string(jobs[0].Files[1].Data), `"role":"a"`, `"pp_cost_center":"7"`)
	wantText(t, result.Reason, "a dry run, since the inventory sets puppet_noop")
	wantText(t, a.timeouts(), "map[a:1m30s]")
	errs, warnings := b.lint()
	wantText(t, errs, "unsure: the variable puppet_noop is neither true nor false", "agent: the variable puppetmaster", "listed: the variable puppet_extensions is not a mapping")
	wantText(t, warnings, "puppet_logdest of Ansible's puppet role has no effect", "the environment staging, and they get puppet.code")
}

func TestOwnSettingReadsAsTheAgentDoes(t *testing.T) {
	conf := filepath.Join(t.TempDir(), "puppet.conf")
	script := strings.NewReplacer("/etc/puppetlabs/puppet/puppet.conf", conf).Replace(settingScript) + `own_setting noop; printf %s "$value"`
	for text, want := range map[string]string{
		"noop=true":                                      "true",
		"\ufeffnoop = true\n":                            "true",
		"\ufeff[main]\r\n\tnoop = \"true\" \r\n":         "true",
		"[agent]\nnoop = true\n[main]\nnoop = false\n":   "true",
		"[main]\nnoop = true\n[ agent ]\nnoop = false":   "false",
		"[server]\nnoop = true\n":                        "",
		"[main]\n# noop = true\n#noop=true\nnoopy = 1\n": "",
		"[agent]\n#[server]\nnoop = true # till Monday":  "true",
	} {
		must(t, os.WriteFile(conf, []byte(text), 0o644))
		if got, err := exec.Command("sh", "-c", script).Output(); string(got) != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
}
