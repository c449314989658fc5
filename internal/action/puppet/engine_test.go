package puppet

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/smallstep/pkcs7"

	"bridge/internal/action"
	"bridge/internal/config"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/lab/contract"
	"bridge/runner"
)

var eyamlKey = sync.OnceValues(func() (*rsa.PrivateKey, *x509.Certificate) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	certificate, _ := x509.ParseCertificate(der)
	return key, certificate
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in: %v", part, got)
		}
	}
}

// A bench is a site whose hosts are fake sessions.
type bench struct {
	t    *testing.T
	dir  string
	play *action.Play
	// ownEnvironment and ownFacts are what every host says about itself.
	ownEnvironment, ownFacts string
}

// newBench writes a site, with each ENCRYPT[text] as an eyaml value, and plans its first Puppet play.
func newBench(t *testing.T, puppet string, files map[string]string) *bench {
	b := &bench{t: t, dir: t.TempDir()}
	key, certificate := eyamlKey()
	all := map[string]string{
		"bridge.yaml":                       "{inventory: {sources: [hosts]}, secrets: {dir: secrets, eyaml_key: key}, state_dir: state, playbooks: [site.yaml], puppet: " + puppet + "}",
		"key":                               string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"hosts":                             "a",
		"site.yaml":                         "- {hosts: all, puppet: {}}",
		"secrets/README":                    "",
		"envs/production/manifests/site.pp": "",
	}
	for name, text := range files {
		all[name] = regexp.MustCompile(`ENCRYPT\[.*?\]`).ReplaceAllStringFunc(text, func(match string) string {
			der, err := pkcs7.Encrypt([]byte(match[len("ENCRYPT["):len(match)-1]), []*x509.Certificate{certificate})
			must(t, err)
			return "ENC[PKCS7," + base64.StdEncoding.EncodeToString(der) + "]"
		})
	}
	for name, text := range all {
		b.write(name, text)
	}
	cfg, err := config.Load(filepath.Join(b.dir, "bridge.yaml"))
	must(t, err)
	gen, err := site.Open(t.Context(), cfg, site.Options{Warn: func(string) {}})
	must(t, err)
	t.Cleanup(gen.Close)
	plays := gen.ConfiguredPlays()
	play := plays[slices.IndexFunc(plays, func(p site.Play) bool { return p.Kind == "puppet" })]
	b.play = &action.Play{Play: play, Generation: gen, Targets: play.Matched}
	return b
}

func (b *bench) write(name, text string) {
	file := filepath.Join(b.dir, name)
	must(b.t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(b.t, os.WriteFile(file, []byte(strings.ReplaceAll(text, "$SITE", b.dir)+"\n"), 0o755))
}

func (b *bench) load() *Action {
	b.t.Helper()
	a, err := Engine{}.newAction(b.t.Context(), b.play)
	must(b.t, err)
	return a
}

// apply gives a host its turn, and returns the jobs that it was sent.
func (b *bench) apply(a *Action, host string) ([]remote.Job, runner.Result, error) {
	s := &contract.Fake{Target: b.play.Generation.Fleet.Host(host), Reply: func(job remote.Job, _ io.Writer) (remote.Exit, error) {
		switch {
		case job.Code == nil:
			return remote.Exit{Report: []byte(b.ownEnvironment)}, nil
		case strings.Contains(job.Command, "bridge_question"):
			return remote.Exit{Report: []byte(b.ownFacts)}, nil
		}
		return remote.Exit{Report: fmt.Appendf(nil, "{status: unchanged, noop: %t}", strings.HasPrefix(job.Command, "noop=true"))}, nil
	}}
	result, err := a.Apply(b.t.Context(), s)
	return s.Jobs, result, err
}

// lint returns the errors and the warnings of bridge check, with paths within the site.
func (b *bench) lint() (errs, warnings string) {
	err := Engine{}.Check(b.t.Context(), b.play, false)
	if err == nil {
		_, err = Engine{}.Lint(b.t.Context(), b.play)
	}
	if err != nil {
		errs = err.Error()
	}
	relative := strings.NewReplacer(b.dir+"/", "")
	return relative.Replace(errs), relative.Replace(strings.Join(b.play.Generation.Warnings(), "\n"))
}

// decrypted returns the values that some jobs carry, in order.
func decrypted(jobs []remote.Job) string {
	var values []string
	for _, job := range jobs {
		for _, f := range job.Secrets {
			var sent struct{ Values map[string][]byte }
			_ = json.Unmarshal(f.Data, &sent)
			for _, value := range sent.Values {
				values = append(values, string(value))
			}
		}
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}

func hierarchy(paths ...string) string {
	text := "version: 5\ndefaults: {lookup_key: eyaml_lookup_key}\nhierarchy:"
	for _, path := range paths {
		text += fmt.Sprintf("\n- {name: %q, path: %[1]q}", path)
	}
	return text
}

func TestWhoChoosesTheEnvironment(t *testing.T) {
	for _, test := range []struct{ enc, play, variable, own, want string }{
		{"enc", "play", "variable", "own", "enc"},
		{"", "play", "variable", "own", "play"},
		{"", "", "variable", "own", "variable"},
		{"", "", "", "own", "own"},
		{"", "", "", "", "production"},
		{"", "", "secret", "secret", "secret"},
		{"", "", "", "secret", "the host itself chose the environment secret"},
		{"", "", "", "../envs/own", `its puppet.conf gives the environment "../envs/own", which is not a name`},
		{"", "", "varaible", "", `did you mean "variable"?`},
		{"gone", "", "", "", "the ENC gives the environment gone, which is not in"},
		{"", "", "broken", "", "no manifest at"},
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
		b := newBench(t, "{environments: envs, enc: enc}", files)
		a := b.load()
		b.ownEnvironment = test.own
		b.write("envs/"+test.want+"/manifests/site.pp", "changed after the play was loaded")
		jobs, _, err := b.apply(a, "a")
		if err != nil {
			wantText(t, err, test.want)
			if slices.ContainsFunc(jobs, func(job remote.Job) bool { return job.Code != nil || job.Secrets != nil }) {
				t.Errorf("%+v: the host was sent code or secrets", test)
			}
			continue
		}
		job := jobs[len(jobs)-1]
		if code, _ := job.Code.ReadFile("code/manifests/site.pp"); string(code) != test.want+"\n" {
			t.Errorf("%+v: got the code %q", test, code)
		}
		wantText(t, job.Command, "--environment="+test.want+" ")
	}
}

func TestAFailingENCLeavesItsHostUntouched(t *testing.T) {
	b := newBench(t, "{code: envs/production, enc: enc --flag}", map[string]string{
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

func TestTrustedFactsAreAskedOnceWithoutSecrets(t *testing.T) {
	b := newBench(t, "{code: envs/production, trusted_facts: [os]}", map[string]string{
		"hosts":                             "a\nb",
		"secrets/common.yaml":               "other: in the folder",
		"envs/production/hiera.yaml":        hierarchy("nodes/%{trusted.certname}.yaml", "os/%{facts.os.family}.yaml", "rack/%{rack}.yaml"),
		"envs/production/data/nodes/a.yaml": "k: [&own 'ENCRYPT[of-a]', *own, plain]",
		"envs/production/data/os/deb.yaml":  "k: x-ENCRYPT[deb]",
		"envs/production/data/os/rpm.yaml":  "k: ENCRYPT[rpm]",
		"envs/production/data/rack/r1.yaml": "k: ENCRYPT[rack]",
	})
	a := b.load()
	b.ownFacts = `{"os": {"family": "deb"}, "rack": "r1"}`
	jobs, _, err := b.apply(a, "a")
	must(t, err)
	if len(jobs) != 2 || decrypted(jobs) != "of-a x-deb" || len(jobs[0].Secrets) > 1 || decrypted(jobs[:1]) != "" {
		t.Errorf("got %d jobs with %q, and %d secrets in the first", len(jobs), decrypted(jobs), len(jobs[0].Secrets))
	}
	wantText(t, string(jobs[1].Secrets[1].Data), "depends on the fact rack")

	b.ownFacts = `{"os": {"family": "rpm"}}`
	if jobs, _, _ = b.apply(a, "a"); len(jobs) != 1 || decrypted(jobs) != "of-a x-deb" {
		t.Errorf("after its fact changed, got %d jobs with %q", len(jobs), decrypted(jobs))
	}
	b.ownFacts = `{"os": {"family": "../nodes/a"}}`
	jobs, _, err = b.apply(a, "b")
	if wantText(t, err, "its fact os.family holds a slash"); decrypted(jobs) != "" {
		t.Errorf("b was sent %q", decrypted(jobs))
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
	wantText(t, fmt.Sprintf("%s", jobs[0].Files), `"role":"a"`, `"pp_cost_center":"7"`)
	wantText(t, result.Reason, "a dry run, since the inventory sets puppet_noop")
	wantText(t, a.timeouts(), "map[a:1m30s]")
	errs, warnings := b.lint()
	wantText(t, errs, "unsure: the variable puppet_noop is neither true nor false", "agent: the variable puppetmaster", "listed: the variable puppet_extensions is not a mapping")
	wantText(t, warnings, "puppet_logdest of Ansible's puppet role has no effect", "the environment staging, and they get puppet.code")
}

func TestWhatCheckSays(t *testing.T) {
	const code = "envs/production/"
	plainLevels := strings.Replace(hierarchy("nodes/%{facts.fqdn}.yaml", "os/%{osfamily}.yaml", "common.yaml"), "lookup_key: eyaml_lookup_key", "data_hash: yaml_data", 1)
	for name, test := range map[string]struct {
		puppet         string
		files          map[string]string
		errs, warnings []string
	}{
		"a level by fqdn": {
			files: map[string]string{code + "hiera.yaml": hierarchy("nodes/%{::fqdn}.yaml"), code + "data/nodes/b.yaml": "k: ENCRYPT[v]"},
			errs:  []string{code + "hiera.yaml:4: ", "the fact fqdn", "use %{trusted.certname}"},
		},
		"a module's level": {
			files: map[string]string{code + "modules/m/hiera.yaml": hierarchy("%{facts.os.name}.yaml"), code + "modules/m/data/x.yaml": "k: ENCRYPT[v]"},
			errs:  []string{"modules/m/hiera.yaml:4: ", "add os to puppet.trusted_facts"},
		},
		"untrusted facts that reach nothing more": {files: map[string]string{
			code + "hiera.yaml": hierarchy("%{osfamily}.yaml", "common.yaml"), code + "data/common.yaml": "k: ENCRYPT[v]", code + "data/Debian.yaml": "k: v",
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
		"what needs a master": {
			files: map[string]string{code + "manifests/site.pp": "$a = puppetdb_query($q)\n$b = query_nodes 'x'\nfile { 'x': source => 'puppet:///private/x' }\ninclude $trusted['extensions']['pp_role']\n$c = \"${::servername}\"\n$d = generate('/bin/x')"},
			warnings: []string{"site.pp:1: puppetdb_query needs PuppetDB", "site.pp:2: query_nodes", "site.pp:3: the file server mount private", "site.pp:4: the certificate extension pp_role",
				"site.pp:5: servername described the master", "site.pp:6: generate ran"},
		},
		"the master's files": {
			files:    map[string]string{code + "manifests/site.pp": "$ca = file('/etc/ssl/ca.pem')\nA::B <<| |>> -> Sshkey <<| |>> # File <<| |>>\n$r = $trusted.dig('extensions', 'pp_zone')\nfilebucket { 'main': path => false }"},
			warnings: []string{"site.pp:1: /etc/ssl/ca.pem was read on the master", "site.pp:2 collects exported A::B", "site.pp:2 collects exported Sshkey", "site.pp:3: the certificate extension pp_zone", "site.pp:4: a filebucket"},
		},
		"a file from a named server": {
			files:    map[string]string{code + "manifests/site.pp": "file { 'x': source => 'puppet://puppet:8140/modules/m/x' }\nfile { 'y': source => \"puppet://${server}/modules/m/y\" }"},
			warnings: []string{"site.pp:1: puppet://puppet:8140 is a master", "site.pp:2: puppet://${server} is a master"},
		},
		"passwords that the master kept": {
			files:    map[string]string{code + "manifests/site.pp": "$a = extlib::cache_data('db', 'password', $new)\n$b = trocla('db', 'plain')"},
			warnings: []string{"site.pp:1: extlib::cache_data kept what it generated on the master", "site.pp:2: trocla kept"},
		},
		"a backend that asks a service": {
			files:    map[string]string{code + "hiera.yaml": "version: 5\ndefaults: {data_hash: yaml_data}\nhierarchy: [{name: v, lookup_key: hiera_vault}]"},
			warnings: []string{"hiera.yaml:3: the backend hiera_vault ran on the master"},
		},
		"what only looks so": {files: map[string]string{
			code + "manifests/site.pp": "# puppetdb_query($q)\nfile { 'x': source => 'puppet:///modules/m/x' }\n$puppetdb_query = m::generate($servername_list)\ndefine vhost ($servername) { notice($servername) }", code + "modules/m/examples/x.pp": "puppetdb_query($q)",
		}},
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

func TestCheckNamesWhatTheMasterKeptBesideItsEnvironments(t *testing.T) {
	files := map[string]string{
		"puppet/code/environments/production/manifests/site.pp": "", "puppet/code/modules/m/README": "",
		"puppet/hiera.yaml": "version: 5\nhierarchy: [{name: n, datadir: private, path: x}]", "puppet/private/x": "",
	}
	_, warnings := newBench(t, "{environments: puppet/code/environments}", files).lint()
	wantText(t, warnings, "the modules in puppet/code/modules, and they are not shipped", "puppet/hiera.yaml is a master's global layer", "its data in puppet/private")

	files["puppet/global.yaml"], files["puppet/hiera.yaml"] = files["puppet/hiera.yaml"], ""
	files["puppet/puppet.conf"] = "[server]\nnode_terminus = exec\nexternal_nodes = /bin/enc\nhiera_config = $confdir/global.yaml\ndefault_manifest = ./main.pp\ntrusted_external_command = /bin/cmdb"
	_, warnings = newBench(t, "{environments: puppet/code/environments}", files).lint()
	wantText(t, warnings, "puppet/puppet.conf sets external_nodes = /bin/enc", "as puppet.enc", "puppet/global.yaml is a master's global layer", "sets default_manifest", "sets trusted_external_command")

	files["puppet/shared/m/README"] = ""
	files["puppet/puppet.conf"] = "[server]\nstrict_variables = true\n[main]\nstrict_variables = false\nstrict = error\nstrict_hostname_checking = false\n" +
		"basemodulepath = $codedir/modules:${confdir}/shared:$SITE/not-copied\nenvironmentpath = $codedir/environments:$codedir/more\n" +
		"disable_per_environment_manifest = true\ndata_binding_terminus = none"
	_, warnings = newBench(t, "{environments: puppet/code/environments}", files).lint()
	wantText(t, warnings, "sets strict_variables = true", "sets strict = error", "sets strict_hostname_checking", "add puppet/shared to puppet.modules", "add not-copied to",
		"the environments in puppet/code/more", "sets disable_per_environment_manifest", "sets data_binding_terminus")

	delete(files, "puppet/private/x")
	files["puppet/puppet.conf"] = "node_terminus = exec\ndefault_manifest = ./manifests\n# trusted_external_command = /bin/cmdb\n" +
		"basemodulepath = $codedir/modules\nenvironmentpath = $codedir/environments/\nstrict_variables = false\n[agent]\nstrict = error"
	files["enc"] = "#!/bin/sh\necho {}"
	if _, warnings := newBench(t, "{environments: puppet/code/environments, modules: [puppet/code/modules], enc: enc}", files).lint(); warnings != "" {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestAHostWithoutTheBastionsDatadirFails(t *testing.T) {
	b := newBench(t, "{code: envs/production}", map[string]string{
		"envs/production/hiera.yaml": "version: 5\nhierarchy: [{name: n, datadir: $SITE/data, path: x}]", "data/x": "",
	})
	jobs, _, err := b.apply(b.load(), "a")
	must(t, err)
	must(t, os.RemoveAll(filepath.Join(b.dir, "data")))
	shell := exec.Command("/bin/sh", "-c", jobs[0].Command)
	shell.Env = []string{"PATH=/nonexistent"} // so that it cannot reach Puppet
	out, err := shell.Output()
	wantText(t, fmt.Sprint(string(out), err), "Error: ", "is on the bastion and not on this host", "exit status 1")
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
