package pillar

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/trees"
	"bridge/internal/secrets/mask"
	"bridge/internal/site/config"
	"bridge/internal/yaml11"
	"bridge/inventory"
)

func TestWhenAHostsOwnSettingWouldPickItsPillar(t *testing.T) {
	type settings = map[string]any
	for name, c := range map[string]struct {
		master     string
		onlyBase   bool
		own, vars  settings
		play       Env
		wantRefuse bool
	}{
		"pillarenv":                      {own: settings{"pillarenv": "dev"}, wantRefuse: true},
		"pillarenv, with the variable":   {own: settings{"pillarenv": "dev"}, vars: settings{"pillarenv": "dev"}},
		"pillarenv, with another":        {own: settings{"pillarenv": "dev"}, vars: settings{"pillarenv": "base"}, wantRefuse: true},
		"pillarenv, under a play's":      {own: settings{"pillarenv": "dev"}, play: Env{Pillarenv: "base"}},
		"base, among several":            {own: settings{"pillarenv": "base"}, wantRefuse: true},
		"base, where there is no other":  {own: settings{"pillarenv": "base"}, onlyBase: true},
		"saltenv, which picks no pillar": {own: settings{"saltenv": "dev"}},
		"saltenv, which pillar follows":  {master: "pillarenv_from_saltenv: true", own: settings{"saltenv": "dev"}, wantRefuse: true},
		"the same, with the variable":    {master: "pillarenv_from_saltenv: true", own: settings{"saltenv": "dev"}, vars: settings{"saltenv": "dev"}},
		"saltenv, with no merging":       {master: "pillar_source_merging_strategy: none", own: settings{"saltenv": "dev"}, wantRefuse: true},
		"following a play's saltenv":     {own: settings{"pillarenv_from_saltenv": true}, play: Env{Saltenv: "dev"}, wantRefuse: true},
		"following no play":              {own: settings{"pillarenv_from_saltenv": true, "saltenv": "dev"}},
	} {
		roots := config.Roots{{Name: "base", Dirs: []string{"base"}}, {Name: "dev", Dirs: []string{"dev"}}}
		code, h := &trees.Code{FileRoots: roots, PillarRoots: roots, Master: master.Config{Settings: mapOf(t, cmp.Or(c.master, "{}"))}}, &inventory.Host{Vars: c.vars}
		if c.onlyBase {
			code.PillarRoots = roots[:1]
		}
		p := &Pillars{Code: code}
		env, err := p.environments(h, c.play)
		if err != nil {
			t.Fatal(err)
		}
		if err := p.pillarConflict(&Pillar{Host: h, env: env}, &host.Config{Settings: c.own}); (err != nil) != c.wantRefuse {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWhatIsMasked(t *testing.T) {
	p := &Pillars{mask: &mask.Masker{}, publicKeys: []string{"csrf_token", "published"}}
	data := mapOf(t, `
nginx: [{proxy_pass: "http://shown:8080"}, {fastcgi_pass: shown-php}, {ProxyPass: "/ http://shown/"}, {server_tokens: shown-build}]
squid: {proxy_pass: hidden-1, other: {proxy_pass: "http://u:hidden-2@proxy"}}
db: {rootpass: hidden-3, cache_bypass: shown-cookie, dbypass: hidden-4}
csrf_token: shown-name
published: {token: shown-token, by_gpg: shown-plaintext}
by_gpg: hidden-5`)
	if p.maskNumbers(mapOf(t, "pin: 01234567")); p.mask.String("1234567") != mask.Hidden {
		t.Error("a secret number is shown without its leading zero")
	}
	p.MaskByKey(data)
	p.maskDecrypted(data, []string{"shown-plaintext\n", "hidden-5"})
	pydata.EachText("", data, func(key, text string) {
		if hidden := p.mask.String(text) != text; hidden != strings.Contains(text, "hidden") {
			t.Errorf("%s: %s is masked: %t", key, text, hidden)
		}
	})
}

// The fixture is as the first version stored it, and is never changed.
func TestAStoredHostConfigIsRead(t *testing.T) {
	p := &Pillars{minionsDir: "../../../../cmd/bridge/testdata/format1-minions/state/minions"}
	m, err := p.stored(&inventory.Host{ID: "web1"})
	if got := jsonOf(t, m); err != nil || got != `{"format":1,"grains":["id","os","roles"],"settings":{"pillarenv":"dev"},"refused":true}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func mapOf(t *testing.T, text string) *pydata.Map {
	t.Helper()
	root, err := yaml11.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return pydata.FromYAML(root).(*pydata.Map)
}

func jsonOf(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
