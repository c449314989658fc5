package inventory

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"bridge/clouds"
	"bridge/inventory/internal/listing"
)

// A testSite is a folder of inventory files, and the working directory.
type testSite struct {
	testing.TB
	opts     Options
	listings []listing.Listing

	mu       sync.Mutex
	warnings []string
}

// siteWith writes files, given as names and texts in turn. Each is a source,
// in that order, but for the emergency file and variables.
func siteWith(t testing.TB, files ...string) *testSite {
	t.Chdir(t.TempDir())
	s := &testSite{TB: t}
	s.opts.Warn = func(text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.warnings = append(s.warnings, text)
	}
	for file := range slices.Chunk(files, 2) {
		s.write(file[0], file[1])
		if strings.HasPrefix(file[0], "emergency") {
			s.opts.Emergency = file[0]
		} else if !strings.Contains(file[0], "_vars/") {
			s.opts.Sources = append(s.opts.Sources, file[0])
		}
	}
	return s
}

func (s *testSite) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *testSite) write(name, text string) {
	s.check(os.MkdirAll(filepath.Dir(name), 0o755))
	s.check(os.WriteFile(name, []byte(text), 0o644))
}

func (s *testSite) withServers(state RegionState, servers ...clouds.Server) *testSite {
	for i := range servers {
		servers[i].Cloud, servers[i].Region = "rax", "DFW"
	}
	s.listings = append(s.listings, listing.Listing{Status: listing.Status{Cloud: "rax", Region: "DFW", State: listing.State(state)}, Servers: servers})
	return s
}

func (s *testSite) try() (*Inventory, error) {
	return (&Inventory{opts: s.opts, listings: s.listings}).Reload()
}

func (s *testSite) load() *Inventory {
	s.Helper()
	inv, err := s.try()
	s.check(err)
	return inv
}

func (s *testSite) selected(inv *Inventory, pattern string) []string {
	s.Helper()
	hosts, err := inv.Select(pattern)
	s.check(err)
	return idsOf(hosts)
}

// disabled returns the IDs of the disabled hosts, sorted and with spaces between.
func (s *testSite) disabled(inv *Inventory) string {
	s.Helper()
	all, err := inv.Disablings()
	s.check(err)
	return strings.Join(sortedKeys(all), " ")
}

func (s *testSite) equal(got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Errorf("(-want +got)\n%s", diff)
	}
}

func (s *testSite) contains(got, want string) {
	s.Helper()
	if !strings.Contains(got, want) {
		s.Errorf("got %q, want %q in it", got, want)
	}
}

func (s *testSite) warned() string { return strings.Join(s.warnings, "\n") }

func readCases[T any](t testing.TB, file string) []T {
	data, err := os.ReadFile(filepath.Join("testdata", file))
	if err != nil {
		t.Fatal(err)
	}
	var cases []T
	for line := range bytes.Lines(data) {
		var c T
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

type inventoryCase struct {
	Name, Host, Error string
	Files             map[string]string
	Sources, Hosts    []string
	Pattern           any // text, or a list as in a play
	Limit             *string
	Groups            map[string][]string
	Vars              map[string]any
}

// hosts selects as bridge hosts --all does.
func (c inventoryCase) hosts(inv *Inventory) ([]*Host, error) {
	pattern, _ := c.Pattern.(string)
	if list, ok := c.Pattern.([]any); ok {
		for _, term := range list {
			pattern += term.(string) + ","
		}
	}
	hosts, err := inv.Select(pattern)
	if err != nil || c.Limit == nil {
		return hosts, err
	}
	limited, err := inv.Select(*c.Limit)
	return slices.DeleteFunc(hosts, func(h *Host) bool { return !slices.Contains(limited, h) }), err
}

func TestInventoryCases(t *testing.T) {
	for _, c := range readCases[inventoryCase](t, "inventory.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			s := siteWith(t)
			for name, text := range c.Files {
				s.write(name, text)
			}
			s.opts.Sources = c.Sources
			var hosts []*Host
			inv, err := s.try()
			if err == nil && c.Pattern != nil {
				hosts, err = c.hosts(inv)
			}
			if c.Error != "" {
				if err == nil {
					t.Fatalf("no error, want: %s", c.Error)
				}
				t.Log(err)
				s.contains(err.Error(), "; ")
				return
			}
			s.check(err)
			s.equal(idsOf(hosts), c.Hosts)
			if c.Groups != nil {
				members := inv.Groups()
				delete(members, "all")
				delete(members, "ungrouped")
				for _, ids := range members {
					slices.Sort(ids)
				}
				s.equal(members, c.Groups)
			}
			if c.Vars != nil {
				var vars map[string]any
				data, err := json.Marshal(inv.Host(c.Host).AnsibleVars())
				s.check(err)
				s.check(json.Unmarshal(data, &vars))
				s.equal(vars, c.Vars)
			}
		})
	}
}

type emergencyCase struct {
	Name, File, Must string
	Hosts            string   `json:"hosts_yaml"`
	RunsOn           []string `json:"runs_on"`
	Text             *string
}

func TestEmergencyCases(t *testing.T) {
	for _, c := range readCases[emergencyCase](t, "emergency.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			s := siteWith(t, "hosts.yaml", c.Hosts)
			s.opts.Emergency = c.File
			if c.Text != nil {
				s.write(c.File, *c.Text)
			}
			inv, err := s.try()
			if err != nil && c.Must != "read" {
				t.Log(err)
				s.contains(err.Error(), c.File)
				return
			} else if c.Must == "refuse" {
				t.Fatal("the file was accepted")
			}
			s.check(err)
			var runsOn []string
			for _, h := range inv.Hosts() {
				reason, err := inv.Disabled(h)
				s.check(err)
				if reason == "" {
					runsOn = append(runsOn, h.ID)
				}
			}
			s.equal(runsOn, c.RunsOn)
			s.equal(s.selected(inv, "web:!disabled"), s.selected(inv, "web"))
			s.equal(len(s.selected(inv, "disabled")), len(inv.Hosts())-len(c.RunsOn))
		})
	}
}
