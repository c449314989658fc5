package clouds

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/yaml11"
)

const login = `auth: {auth_url: "https://keystone.invalid/v3", username: u, password: ` + password + `, project_name: p}`

func names(c *Config) string {
	var list []string
	for _, r := range c.Regions {
		list = append(list, r.Cloud+"/"+r.Name)
	}
	return strings.Join(list, " ")
}

func resolved(t *testing.T, r *Region) *spec {
	t.Helper()
	s, err := r.resolve(t.Context())
	must(t, err)
	return s
}

func TestRegions(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                   "c/",
		"region_name: A":                     "c/A",
		"region-name: A":                     "c/A",
		`region_name: "A, B,"`:               "c/A c/B",
		"region_name: [A, B]":                "c/A c/B",
		"regions: [A, {name: B}, A]":         "c/A c/B",
		"regions: [A], region_name: B":       "c/A",
		"profile: otc":                       "c/eu-de c/eu-nl",
		"profile: ovh-us":                    "c/US-EAST-VA-1 c/US-WEST-OR-1 c/US-EAST-VA c/US-WEST-OR",
		"cloud: otc":                         "c/eu-de c/eu-nl",
		"profile: otc, region_name: A":       "c/A",
		"profile: vexxhost, regions: [sjc1]": "c/sjc1",
	} {
		t.Run(settings, func(t *testing.T) {
			equal(t, names(load(t, "clouds: {c: {"+login+", "+settings+"}}")), want)
		})
	}
}

func TestEveryBuiltInProfileLoads(t *testing.T) {
	table, err := vendors()
	must(t, err)
	equal(t, len(table.Pairs), 25)
	for _, p := range table.Pairs {
		config := load(t, fmt.Sprintf("clouds: {c: {profile: %s, %s}}", p.Key.Text, login))
		if unnamed := config.Regions[0].Name == ""; unnamed != (p.Value.Get("profile").Kind != yaml11.Null) {
			t.Errorf("%s has the regions %s", p.Key.Text, names(config))
		}
	}
}

func TestPrecedence(t *testing.T) {
	sandbox(t)
	write(t, "clouds-public.yml", `public-clouds:
  otc:
    auth: {auth_url: "https://{region_name}.invalid/v3", user_domain_name: Vendor, username: vendor}
    interface: admin
    networks: [{name: one}, {name: two}]
`)
	write(t, "clouds.yaml", `client: {force_ipv4: true}
ansible: {fail_on_errors: no}
clouds:
  c:
    profile: otc
    auth: {username: me, password: placeholder, tenant-name: 0123}
    networks: [{name: three}]
    regions:
      - A
      - name: B
        values: {interface: internal, force_ipv4: false, auth: {project_name: other}}
`)
	write(t, "home/.config/openstack/secure.json", `{"clouds": {"c": {"auth": {"password": "from-secure"}}}}`)
	t.Setenv("OS_PASSWORD", "from-environment")
	t.Setenv("OS_REGION_NAME", "Z")
	t.Setenv("OS_INTERFACE", "public")
	t.Setenv("OS_CLOUD", "elsewhere")
	config, err := Load(Options{Offline: true})
	must(t, err)
	var got []string
	for _, r := range config.Regions {
		s := resolved(t, r)
		got = append(got, fmt.Sprintln(s.AuthURL, s.Username, s.UserDomainName, s.Password, s.ProjectName, s.text("interface"), len(s.networks), s.ForceIPv4))
	}
	equal(t, got, []string{
		"https://A.invalid/v3 me Vendor from-secure 0123 admin 1 true\n",
		"https://B.invalid/v3 me Vendor from-secure other internal 1 false\n",
	})
	equal(t, config.AllowMissing, true)
}

func TestSearchOrder(t *testing.T) {
	dir := sandbox(t)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(dir, "xdg"))
	t.Setenv("OS_CLIENT_CONFIG_FILE", "named")
	order := []string{"named", "clouds.yaml", "clouds.yml", "clouds.json", "xdg/openstack/clouds.yaml", "home/.config/openstack/clouds.yml"}
	for i, file := range order {
		write(t, file, fmt.Sprintf("clouds: {c%d: {%s}}", i, login))
	}
	for i, file := range order {
		var warnings []string
		config, err := Load(Options{Warn: func(s string) { warnings = append(warnings, s) }})
		must(t, err)
		equal(t, names(config), fmt.Sprintf("c%d/", i))
		equal(t, len(warnings), min(i, 1)) // that the named file is gone
		must(t, os.Remove(file))
	}
}

func TestHomeThatIsNoFolder(t *testing.T) {
	sandbox(t)
	t.Setenv("HOME", os.DevNull)
	write(t, "clouds.yaml", "clouds: {c: {"+login+"}}")
	_, err := Load(Options{Warn: func(s string) { t.Error(s) }})
	must(t, err)
}

func TestSecureFile(t *testing.T) {
	sandbox(t)
	write(t, "site/clouds.yaml", "clouds: {c: {"+login+"}}")
	write(t, "secure.yaml", "clouds: {c: {auth: {password: on-the-path}}}")
	opts := Options{File: "site/clouds.yaml"}
	check := func(regions, password string) {
		t.Helper()
		config, err := Load(opts)
		must(t, err)
		equal(t, names(config), regions)
		equal(t, resolved(t, config.Regions[0]).Password, password)
	}
	check("c/", "on-the-path")
	write(t, "site/secure.yaml", "")
	check("c/", password)
	write(t, "named", "clouds: {c: {auth: {password: named}}, leftover: {auth: {password: x}}, whole: {"+login+"}}")
	t.Setenv("OS_CLIENT_SECURE_FILE", "named")
	check("c/ whole/", "named")
}

func TestEnvironmentCloud(t *testing.T) {
	sandbox(t)
	write(t, "empty.yaml", "")
	for name, value := range map[string]string{"AUTH_URL": "https://env.invalid", "USERNAME": "u", "PASSWORD": "env-secret", "TENANT_NAME": "p", "REGION_NAME": "R"} {
		t.Setenv("OS_"+name, value)
	}
	config, err := Load(Options{File: "empty.yaml"})
	must(t, err)
	equal(t, names(config), "envvars/R")
	equal(t, config.Secrets, []string{"env-secret"})

	write(t, "clouds.yaml", "clouds: {c: {"+login+"}}")
	var warning string
	config, err = Load(Options{Warn: func(s string) { warning = s }})
	must(t, err)
	equal(t, names(config), "c/")
	equal(t, strings.Contains(warning, `"envvars" is not in clouds.yaml`), true)
	config, err = Load(Options{Clouds: []string{"envvars", "c"}})
	must(t, err)
	equal(t, names(config), "c/ envvars/R")
}

func TestFilesAndSecretsCoverEveryCloud(t *testing.T) {
	dir := sandbox(t)
	write(t, "site/clouds.yaml", `clouds:
  c: {`+login+`, cert: public.crt, key: tls/client.key, cacert: ca.crt}
  unchosen:
    cert: ~/both.pem
    auth_token: top-token
    auth: {api_key: rackspace-key, application-credential-secret: app-secret}
    regions: [{name: A, values: {key: /abs/region.key, auth: {password: regional}}}]
`)
	write(t, "site/secure.yml", "clouds: {c: {auth: {password: replacement}}}")
	write(t, "site/secure.json", "{}")
	write(t, "site/clouds-public.yaml", "public-clouds: {}")
	config, err := Load(Options{File: "site/clouds.yaml", Clouds: []string{"c"}})
	must(t, err)
	equal(t, config.Secrets, []string{"app-secret", password, "rackspace-key", "regional", "replacement", "top-token"})
	equal(t, strings.ReplaceAll(strings.Join(config.Files, " "), dir+"/", ""),
		"/abs/region.key home/both.pem site/clouds.yaml site/secure.json site/secure.yaml site/secure.yml site/tls/client.key")
}

func TestRefusals(t *testing.T) {
	cloud := func(more string) string { return "clouds:\n  c:\n    " + login + "\n    " + more + "\n" }
	for text, want := range map[string]string{
		"":                                       "no clouds are defined",
		"c: {" + login + "}":                     "top-level clouds: key",
		"clouds: [c]":                            ":1: clouds is a list",
		"clouds:\n  c:\n":                        ":2: cloud c has no auth_url",
		"clouds:\n  c: {auth: " + password + "}": ":2: auth is a single value",
		"clouds:\n  c:\n    profile: rackspase":  `:3: unknown profile "rackspase"; did you mean "rackspace"?`,
		"clouds:\n  c: {profile: otc, username: u}": ":2: cloud c has no password",
		"clouds:\n  c: {auth_url: keystone}":        ":2: auth_url is not a URL",
		cloud("auth_type: v3oidcpassword"):          `auth_type "v3oidcpassword"`,
		cloud("auth_type: token"):                   "has no token",
		cloud("private: maybe"):                     ":4: private is neither true nor false",
		cloud("api_timeout: 0"):                     ":4: api_timeout is out of range",
		cloud("regions: [{values: {}}]"):            ":4: a region has no name",
		cloud("regions: {A: {}}"):                   ":4: the regions are a mapping",
		cloud("networks: [public]"):                 ":4: an entry of networks is a single value",
		cloud("networks: [{nat_source: yes}]"):      ":4: an entry of networks has no name",
		cloud("networks: [{name: a, default_interface: yes}, {name: b, default_interface: yes}]"): "a second network",
		cloud("") + "ansible: {fail_on_errors: never}":                                            ":5: fail_on_errors is neither",
	} {
		t.Run(want, func(t *testing.T) {
			sandbox(t)
			write(t, "clouds.yaml", text)
			_, err := Load(Options{Offline: true})
			fails(t, err, "clouds.yaml", want)
		})
	}
}

func TestChoosing(t *testing.T) {
	config := load(t, "clouds: {rax: {regions: [DFW, ORD], "+login+"}, any: {"+login+"}}")
	for ask, want := range map[[2]string]string{
		{"rax", ""}: "cloud rax, region DFW", {"rax", "ORD"}: "cloud rax, region ORD", {"any", "X"}: "cloud any, region X",
		{"rax", "ord"}: `cloud rax has no region "ord"; use one of DFW, ORD`,
		{"ovh", ""}:    `no cloud "ovh"; use one of rax, any`,
		{"", ""}:       "no cloud was named; use one of rax, any",
	} {
		r, err := config.Region(ask[0], ask[1])
		if err != nil {
			equal(t, err.Error(), want)
		} else {
			equal(t, r.String(), want)
		}
	}
	t.Setenv("OS_CLOUD", "any")
	r, err := config.Region("", "")
	must(t, err)
	equal(t, r.Cloud, "any")
	_, err = Load(Options{Clouds: []string{"rax", "rex"}})
	fails(t, err, `no cloud "rex"`, `did you mean "rax"?`)
}

func TestFingerprint(t *testing.T) {
	of := func(more string) string {
		return load(t, `clouds: {c: {auth_url: "https://a.invalid", username: u, password: p, project_name: p, `+more+"}}").Regions[0].Fingerprint()
	}
	for more, same := range map[string]bool{
		"password: new": true, "api_timeout: 90": true, "cacert: ca.pem": true,
		`auth_url: "https://b.invalid"`: false, "project_name: q": false, "project_id: q": false, "user_domain_name: d": false,
		"private: true": false, "force_ipv4: true": false, "networks: [{name: n}]": false, "interface: internal": false,
	} {
		if got := of(more) == of(""); got != same {
			t.Errorf("%s keeps the fingerprint: %v", more, got)
		}
	}
}

func TestURLProfile(t *testing.T) {
	const route = "GET /.well-known/openstack/api"
	f := newFake(t)
	f.on(route, answer(200, `{"name": "v", "profile": {"regions": ["RegionOne"], "insecure": true, "auth": {"auth_url": "`+f.URL+`/v3"}}}`))
	sandbox(t)
	write(t, "clouds.yaml", fmt.Sprintf(`clouds:
  plain: {%s}
  named: &v {profile: "%s/ignored", username: u, password: p, region_name: RegionOne}
  unnamed: {<<: *v, region_name: null}
`, login, f.URL))
	open := func(cache string, clouds ...string) *Config {
		config, err := Load(Options{Clouds: clouds, CacheDir: cache})
		must(t, err)
		return config
	}
	config := open("", "plain", "named")
	equal(t, len(f.bodies(route)), 0)
	_, err := config.Regions[1].Servers(t.Context())
	must(t, err)
	equal(t, len(f.bodies(route)), 1)
	equal(t, resolved(t, config.Regions[1]).Insecure, false)
	equal(t, names(open("cache", "unnamed")), "unnamed/RegionOne")

	f.on(route, answer(502, ""))
	equal(t, names(open("cache", "unnamed")), "unnamed/RegionOne")
	_, err = open("", "unnamed").Regions[0].Servers(t.Context())
	fails(t, err, "cannot fetch its profile", "502")
}

func FuzzLoad(f *testing.F) {
	f.Add("clouds: {c: {" + login + ", regions: [A, {name: B, values: {networks: [{name: n}]}}]}}")
	f.Add("clouds: {c: {profile: otc, token: t, region_name: 'A,B'}}\nansible: {fail_on_errors: no}\nclient: {force_ipv4: yes}")
	f.Fuzz(func(t *testing.T, text string) {
		file := filepath.Join(t.TempDir(), "clouds.yaml")
		write(t, file, text)
		config, err := Load(Options{File: file, Offline: true})
		if err != nil {
			return
		}
		if len(config.Regions) == 0 {
			t.Fatal("an empty fleet, with no error")
		}
		if first, second := config.Regions[0].Fingerprint(), config.Regions[0].Fingerprint(); first != second {
			t.Error("the fingerprint is not stable")
		}
	})
}
