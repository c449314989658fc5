//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A saltCase is a small site, and what a real salt-master 3008.4 left on its minions.
type saltCase struct {
	Name         string
	Hosts        []string
	Files        map[string]string         // under salt/ENV/ and pillar/ENV/
	Master       json.RawMessage           // the master's config
	Minion       map[string]map[string]any // by host
	Grains       map[string]json.RawMessage
	PillarGrains []string          `json:"pillar_grains"`
	Expect       map[string]any    // by host: the files under /etc/out, or "fails"
	Reasons      map[string]string // by each host that fails, a part of the reason that bridge gives
	Orchestrate  string            // a file that runs in place of the highstate
	Steps        []string          // bridge's entries for that file
}

func TestSaltMasterCases(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/salt-master.jsonl")
	must(t, err)
	for line := range strings.Lines(string(data)) {
		var c saltCase
		must(t, json.Unmarshal([]byte(line), &c))
		t.Run(c.Name, func(t *testing.T) {
			s := c.site(t)
			if c.Orchestrate != "" {
				c.checkOrchestration(t, s)
				return
			}
			code := 0
			if slices.Contains(slices.Collect(maps.Values(c.Expect)), any("fails")) {
				code = 2
			}
			run := s.bridge(code, "run-all", "--json")
			got, reasons := map[string]any{}, map[string]string{}
			for _, entry := range run.record().Hosts { // a host's last entry stands
				got[entry.Host] = string(entry.Status)
				if entry.Status.Converged() {
					got[entry.Host] = s.saltFiles(entry.Host, "/etc/out")
				} else if entry.Status == "failed" {
					got[entry.Host], reasons[entry.Host] = "fails", entry.Reason
				}
			}
			for host, end := range got {
				if want := c.Reasons[host]; end == "fails" && (want == "" || !strings.Contains(reasons[host], want)) {
					t.Errorf("%s failed with %q, want %q", host, reasons[host], want)
				}
			}
			if equal(t, got, c.Expect); t.Failed() {
				t.Log(run.output())
			}
		})
	}
}

func (c saltCase) checkOrchestration(t *testing.T, s *site) {
	s.write("site.yaml", "- {hosts: all, orchestrate: {sls: "+c.Orchestrate+"}}")
	s.write("bridge.yaml", s.read("bridge.yaml")+"playbooks: [site.yaml]\n")
	code := 0
	if slices.ContainsFunc(c.Steps, func(entry string) bool { return strings.HasSuffix(entry, " failed") }) {
		code = 2
	}
	s.bridge(code, "run-all", "--json").steps(c.Steps...)
	for host, files := range c.Expect {
		equal(t, any(s.saltFiles(host, "/etc/out")), files)
	}
}

// site moves the case's master to a bastion, and starts its hosts.
func (c saltCase) site(t *testing.T) *site {
	s := newSite(t, c.Hosts...)
	roots := map[string]map[string][]string{"salt": {}, "pillar": {}}
	for name, text := range c.Files {
		s.write(name, text)
		parts := strings.Split(name, "/")
		roots[parts[0]][parts[1]] = []string{parts[0] + "/" + parts[1]}
	}
	settings := map[string]any{}
	for tree, key := range map[string]string{"salt": "file_roots", "pillar": "pillar_roots"} {
		if envs := roots[tree]; len(envs) == 1 && envs["base"] != nil {
			settings[key] = envs["base"]
		} else if len(envs) > 0 {
			settings[key] = envs
		}
	}
	if c.Master != nil {
		s.write("master", string(c.Master))
		settings["master_config"] = "master"
		settings["peer"] = strings.Contains(string(c.Master), `"peer"`)
	}
	if c.PillarGrains != nil {
		settings["trusted_grains"] = append([]string{"os", "os_family", "osrelease", "oscodename", "kernel", "cpuarch"}, c.PillarGrains...)
	}
	s.configure("salt: " + saltJSON(t, settings))

	var inventory strings.Builder
	for _, h := range s.Hosts() {
		fmt.Fprintf(&inventory, "%s ansible_host=%s", h.Name, h.Address)
		for _, key := range []string{"saltenv", "pillarenv"} {
			if value, ok := c.Minion[h.Name][key]; ok {
				fmt.Fprintf(&inventory, " %s=%s", key, value)
			}
		}
		inventory.WriteString("\n")
		must(t, os.Mkdir(h.Path("/etc/out"), 0o755))
		if minion := c.Minion[h.Name]; minion != nil {
			must(t, os.WriteFile(h.Path("/etc/salt/minion"), []byte(saltJSON(t, minion)), 0o644))
		}
		if grains := c.Grains[h.Name]; grains != nil {
			must(t, os.WriteFile(h.Path("/etc/salt/grains"), grains, 0o644))
		}
	}
	s.write("hosts", inventory.String())
	return s
}

func saltJSON(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return string(data)
}

// saltFiles returns the text of each file under a host's folder, by its path.
func (s *site) saltFiles(host, dir string) map[string]any {
	s.t.Helper()
	files, root := map[string]any{}, os.DirFS(s.Host(host).Path(dir))
	must(s.t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(root, name)
		files[filepath.Join(dir, name)] = string(text)
		return err
	}))
	return files
}
