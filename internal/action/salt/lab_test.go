//go:build lab

package salt

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/action/salt/target"
	"bridge/internal/record/facts"
	"bridge/internal/site/config"
	"bridge/internal/yaml11"
	"bridge/lab"
	"bridge/lab/contract"
	"bridge/playbooks"
)

// The tests with the tag lab need Salt on the bastion, and no host.
func TestMain(m *testing.M) {
	if err := errors.Join(lab.Enter(), os.Setenv("PATH", lab.Tools+"/salt/bin:"+os.Getenv("PATH"))); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func rendererOf(t *testing.T, salt string) *renderer.Pool {
	pool := renderer.NewPool(filepath.Join(lab.Tools, salt, "bin/python3"), func(*exec.Cmd) {})
	t.Cleanup(pool.Close)
	return pool
}

func TestSaltReadsTheMastersConfig(t *testing.T) {
	pool := rendererOf(t, "salt")
	read := func(files map[string]string) (master.Config, error) {
		return master.Read(&config.Salt{MasterConfig: filepath.Join(writeFiles(t, files), "master")}, filepath.Clean, pool.LoadMaster)
	}
	m, err := read(map[string]string{
		"master":            "\ufeffinclude: [last.yaml]\r\nnodegroups: {main: a}\r\nfailhard: false\r\nrenderer: yaml\r\nengines: [a]\r\n",
		"master.d/1.conf":   "nodegroups: {one: a}\nenv_order: [base]\nfailhard: false\n",
		"master.d/2.conf":   "nodegroups: {two: [a, b]}\nenv_order: [base, dev]\ninclude: ../near.yaml\nengines: [b]\n",
		"master.d/.3.conf":  "renderer: hidden\n",
		"master.d/all.conf": "# nothing is set\n",
		"near.yaml":         "state_top: salt://site.sls\n",
		"minion_id":         "salt.example.org\n",
		"last.yaml":         "failhard: true\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	wantParts(t, jsonOf(t, m.ForMinions()), `"nodegroups":{"one":"a","two":["a","b"]}`, `"env_order":["base","dev"]`,
		`"failhard":true`, `"renderer":"yaml"`, `"state_top":"site.sls"`, `"jinja_env":{}`)
	wantParts(t, m.ID(), "salt.example.org_master")
	wantParts(t, fmt.Sprint(m.UnsupportedKeys()), "2.conf:4: bridge does not honour the master's engines")
	for want, files := range map[string]map[string]string{
		"master does not exist; correct salt.master_config": {},
		"master: the master's config is not valid YAML":     {"master": "- a\n"},
		"a.conf:2: the master's config is not valid YAML":   {"master.d/a.conf": "a: 1\nb: marked: d\n"},
		"master includes itself":                            {"master": "include: master\n"},
		"give include a list of paths":                      {"master": "include: 5\n"},
	} {
		if _, err := read(files); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marked") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatAHostIsSent(t *testing.T) {
	pillar, _ := yaml11.Parse("play", []byte(`{z: ["{{ inventory_hostname }}", "{{ 1 + 1 }}"], 80: "{{ '{{' }}"}`))
	a, h := loadPlay(t, &playbooks.Salt{Pillar: pillar}, "salt/master")
	s := &contract.Fake{Target: h}
	if _, err := a.Apply(t.Context(), s); err != nil || len(s.Jobs) != 1 {
		t.Fatalf("%d jobs, %v", len(s.Jobs), err)
	}
	var sent strings.Builder
	for _, file := range s.Jobs[0].Secrets {
		sent.Write(file.Data)
	}
	wantParts(t, sent.String(), `{"word":"marked-word","z":["a",2],"\u000080":"{{"}`, `"failhard":true`, `"saltenv":"dev"`)
	if strings.Contains(sent.String(), "marked-profile") || strings.Contains(s.Jobs[0].Command, "marked") {
		t.Error("the master's own secret was sent, or the host's is in the command")
	}
	if _, err := s.Jobs[0].Code.Open("root0/master"); err == nil {
		t.Error("the master's config ships with the state tree that holds it")
	}
}

// The answers are those of mine.get under a real salt-master 3008.4.
func TestSaltTargetsMatchAsUnderAMaster(t *testing.T) {
	var recorded struct {
		Nodegroups map[string]any
		Minions    []struct {
			ID             string
			Grains, Pillar json.RawMessage
		}
		Answers []struct {
			Type    string
			Target  any
			Matches []string
		}
	}
	data, err := os.ReadFile("testdata/targets.json")
	if err := errors.Join(err, json.Unmarshal(data, &recorded)); err != nil || len(recorded.Answers) == 0 {
		t.Fatal("no answers:", err)
	}
	given := func(data json.RawMessage) func(string) (map[string]any, error) {
		return func(string) (map[string]any, error) { return facts.Value(data).(map[string]any), nil }
	}
	var minions []target.Minion
	for _, m := range recorded.Minions {
		minions = append(minions, target.Minion{ID: m.ID, Grains: given(m.Grains), Pillar: given(m.Pillar)})
	}
	matcher := &target.Matcher{Renderer: rendererOf(t, "salt"), Nodegroups: recorded.Nodegroups}
	for _, answer := range recorded.Answers {
		parsed, invalid := matcher.Parse(answer.Target, answer.Type, true)
		var got []string
		if invalid == nil {
			for i, result := range parsed.MatchAll(minions) {
				if result.Holds || result.Err != nil {
					got = append(got, minions[i].ID)
				}
			}
		}
		if !slices.Equal(got, answer.Matches) || errors.Is(invalid, target.ErrUnsupported) {
			t.Errorf("%s %q: got %v (%v), want %v", answer.Type, answer.Target, got, invalid, answer.Matches)
		}
	}
}

func TestSaltTargetsWithWhatIsUnknownOrWrong(t *testing.T) {
	web1 := target.Minion{ID: "web1", Grains: func(key string) (map[string]any, error) {
		if key == "os" || key == "ipv6" {
			return map[string]any{"os": "Debian", "ipv6": []any{"::1"}}, nil
		}
		return nil, errors.New("unknown " + key)
	}}
	for _, salt := range []string{"salt", "salt3006", "salt3007"} {
		matcher := &target.Matcher{Renderer: rendererOf(t, salt), Nodegroups: map[string]any{"webs": "web*"}}
		for text, want := range map[string]string{
			"G@a:b and db*":                  "false <nil>",
			"G@a:b or N@webs":                "true <nil>",
			"I@a:b or G@os:Deb*":             "true <nil>", // it has no Pillar to call
			"S@::1 and L@web1 and E@w":       "true <nil>",
			"G@a:b and web*":                 "false unknown a",
			"not G@a:b":                      "false unknown a",
			"( G@a:b and db* ) or G@c:d":     "false unknown c",
			"db* or S@10.0.0.1":              "false unknown ipv4",
			"":                               "Invalid compound target",
			"a* b*":                          `join targets with "and" or "or"`,
			"N@wbes":                         `did you mean "webs"?`,
			"R@%cluster":                     "bridge cannot match this target: range",
			"S@10.0.0.1/8":                   "Invalid IP/CIDR target",
			strings.Repeat("( ", 1000) + "a": "Invalid compound target",
		} {
			parsed, err := matcher.Parse(text, "compound", false)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprint(parsed.Match(web1))
			}
			if !strings.Contains(got, want) {
				t.Errorf("%s: %.30s: got %s, want %s", salt, text, got, want)
			}
		}
	}
}
