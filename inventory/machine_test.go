package inventory

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bridge/clouds"
	"bridge/inventory/internal/listing"
)

func remembering(t *testing.T, files ...string) *testSite {
	s := siteWith(t, files...)
	s.opts.MachinesFile = "state/disabled.json"
	return s
}

// serving replaces the listing with servers given as UUID=NAME.
func (s *testSite) serving(servers ...string) *testSite {
	var list []clouds.Server
	for _, server := range servers {
		id, name, _ := strings.Cut(server, "=")
		list = append(list, clouds.Server{ID: id, Name: name, Address: "192.0.2." + id[1:]})
	}
	s.listings, s.warnings = nil, nil
	return s.withServers(RegionFresh, list...)
}

func (s *testSite) why(inv *Inventory, id string) string {
	s.Helper()
	reason, err := inv.Disabled(inv.Host(id))
	s.check(err)
	return reason
}

func TestADisableOutlastsARenameWhenItCannotBeNoted(t *testing.T) {
	const others = " ansible_host=192.0.2.50\nnat1 ansible_host=192.0.2.60\nnat2 ansible_host=192.0.2.60 ansible_port=2222"
	s := remembering(t, "emergency", "[disabled]\n", "hosts", "web1"+others)
	s.check(os.WriteFile("state", nil, 0o600)) // so the notes have no folder
	_, err := s.serving("u1=db1").load().Disable("db1,web1,nat1", Note{Reason: "bad disk", By: "root", Since: time.Now()})
	s.check(err)

	s.check(os.WriteFile("hosts", []byte("web1-old"+others), 0o600))
	inv := s.serving("u1=db1-old").load()
	s.equal(s.disabled(inv), "db1-old nat1 web1-old")
	_, err = inv.Enable("db1-old,web1-old")
	s.check(err)
	s.equal(s.disabled(s.load()), "nat1")
}

func TestARenamedServerStaysDisabled(t *testing.T) {
	for name, files := range map[string][]string{
		"a name":      {"emergency", "db1 # bad disk"},
		"a glob":      {"emergency", "db?"},
		"a group":     {"groups.txt", "old db?", "emergency", "old"},
		"a rule":      {"groups.txt", "disabled db1"},
		"a child":     {"hosts", "[old]\ndb?\n[disabled:children]\nold"},
		"a condition": {"c.yaml", "plugin: constructed\ngroups: {disabled: inventory_hostname == 'db1'}"},
	} {
		t.Run(name, func(t *testing.T) {
			s := remembering(t, files...)
			s.equal(s.disabled(s.serving("u1=db1", "u9=web").load()), "db1")

			inv := s.serving("u1=db1-old", "u9=web").load()
			s.equal(s.disabled(inv), "db1-old")
			s.contains(s.why(inv, "db1-old"), "it was disabled as db1")
			s.contains(s.warned(), "db1 is now called db1-old, and stays disabled")
			found, err := inv.Find("db1")
			s.check(err)
			s.equal(idsOf(found), []string{"db1-old"})

			s.equal(s.disabled(s.serving("u9=web").load()), "") // its region is missing for a while
			inv = s.serving("u1=db1-old", "u2=db1", "u9=web").load()
			s.equal(s.disabled(inv), "db1 db1-old")
			s.contains(s.why(inv, "db1"), "the machine that had this name is now db1-old")

			_, err = inv.Enable("db1-old")
			s.check(err)
			s.equal(s.disabled(s.load()), "db1")
		})
	}
}

func TestEnablingEitherNameOfARenamedHost(t *testing.T) {
	const (
		before   = "db1 ansible_host=192.0.2.1"
		renamed  = "db1-old ansible_host=192.0.2.1"
		replaced = renamed + "\ndb1 ansible_host=192.0.2.2"
	)
	for _, c := range []struct{ hosts, enable, want string }{
		{renamed, "db1", ""}, {renamed, "db1-old", ""}, {replaced, "db1", "db1-old"}, {replaced, "db1-old", "db1"}, {replaced, "db1,db1-old", ""},
	} {
		t.Run(c.enable, func(t *testing.T) {
			s := remembering(t, "hosts", before, "emergency", "[disabled]\n")
			_, err := s.load().Disable("db1", note)
			s.check(err)
			s.write("hosts", c.hosts)
			inv := s.load()
			s.equal(strings.Contains(s.warned(), "matches no host"), false)
			_, err = inv.Enable(c.enable)
			s.check(err)
			s.equal(s.disabled(inv), c.want)
			s.check(os.RemoveAll("state"))
			inv = s.load()
			if c.want != "" {
				s.contains(s.why(inv, c.want), "by alice since 2026-01-02T03:04:05Z: disk swap: #4")
			}
			s.equal(s.disabled(inv), c.want)
		})
	}
}

func TestWhatReleasesAMachine(t *testing.T) {
	s := remembering(t, "hosts", "[canary]\na\n[web]\nb", "emergency", "canary")
	s.equal(s.disabled(s.load()), "a")
	s.write("hosts", "[canary]\nb\n[web]\na")
	s.equal(s.disabled(s.load()), "b")
	s.write("hosts", "[canary]\nb\n[web]\nc ansible_host=a") // it had left the group before its rename
	s.equal(s.disabled(s.load()), "b")

	s.write("hosts", "[canary]\n[web]\nd ansible_host=b")
	s.equal(s.disabled(s.load()), "d")
	s.write("emergency", "# nothing")
	s.equal(s.disabled(s.load()), "")
	s.write("emergency", "canary")
	s.equal(s.disabled(s.load()), "")
}

func TestARunHonoursADisableUnderANameThatItDoesNotKnow(t *testing.T) {
	s := remembering(t, "emergency", "[disabled]\n")
	running := s.serving("u1=db1").load()
	_, err := s.serving("u1=db1-old").load().Disable("db1-old", note)
	s.check(err)
	s.equal(s.disabled(running), "db1")
}

func TestTheStoredMachinesAreRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/disabled-format1.json")
	s := remembering(t, "hosts", "b ansible_host=192.0.2.7 ansible_port=2222 bridge_jump=me@gw", "groups.txt", "disabled a", "emergency", "db1")
	s.check(err)
	s.write(s.opts.MachinesFile, string(stored))
	s.equal(s.disabled(s.serving("u1=db1-old").load()), "b db1-old")
	for text, want := range map[string]string{`{"format": 99}`: "upgrade bridge", `{"entr`: "is damaged"} {
		s.write(s.opts.MachinesFile, text)
		_, err = s.try()
		s.contains(fmt.Sprint(err), want)
	}
}

func TestACopiedAddress(t *testing.T) {
	for line, same := range map[string]bool{
		"ansible_host=192.0.2.1":                          true,
		"ansible_ssh_host=192.0.2.1 ansible_port=22":      true,
		"ansible_host=192.0.2.1 ansible_port=022":         true,
		"ansible_host=::ffff:192.0.2.1":                   true,
		"ansible_host=192.0.2.1 bridge_jump=admin@GW:22":  true,
		"ansible_host=192.0.2.1 ansible_ssh_port=2222":    false,
		"ansible_host=192.0.2.1 bridge_jump=none":         false,
		"ansible_host=192.0.2.1 bridge_jump=gw,elsewhere": false,
	} {
		t.Run(line, func(t *testing.T) {
			s := remembering(t, "hosts", "web1 ansible_host=192.0.2.1\ndb9 "+line, "emergency", "[disabled]\n")
			s.opts.Jump = "gw"
			inv := s.load()
			s.equal(strings.Contains(s.warned(), "web1, db9 are all at 192.0.2.1:22"), same)
			_, err := inv.Disable("web1", note)
			s.check(err)
			s.equal(s.disabled(inv) == "db9 web1", same)
			if same {
				s.contains(s.why(inv, "db9"), "that disables web1, and db9 has its address")
				s.contains(s.warned(), "db9 is left alone")
				_, err = inv.Enable("db9")
				s.contains(fmt.Sprint(err), "db9 has the address of web1")
			}
		})
	}
	s := siteWith(t, "hosts", "db9 ansible_host=2001:DB8:0::1\n[disabled]\nweb1")
	s.withServers(RegionFresh, clouds.Server{ID: "u1", Name: "web1", Address: "192.0.2.1", PublicV6: "2001:db8::1"})
	s.equal(s.disabled(s.load()), "db9 web1")
}

func TestAddressesThatOnlySSHKnows(t *testing.T) {
	for entry, want := range map[string]string{"a": "a b", "10.0.0.5": "a b", "10.0.0.0/24": "a b c", "": ""} {
		s := siteWith(t, "hosts", "a\nb\nc", "emergency", entry)
		s.opts.Endpoint = func(h *Host) (string, string, string) {
			if entry == "" {
				t.Error("asked although no host is disabled")
			}
			return map[string]string{"a": "10.0.0.5", "b": "10.0.0.5", "c": "10.0.0.6"}[h.ID], "22", ""
		}
		s.equal(s.disabled(s.load()), want)
	}
}

func TestJumpHosts(t *testing.T) {
	s := siteWith(t, "hosts", `gw.example.org ansible_host=192.0.2.1 bridge_jump=none
inner ansible_host=10.0.0.1 ansible_port=2222
a bridge_jump=me@192.0.2.1,10.0.0.1:2222
b bridge_jump=10.0.0.1
off`, "emergency", "gw\noff")
	s.opts.Jump = "gw.example.org"
	behind, err := s.load().JumpHosts()
	s.check(err)
	s.equal(behind, map[string][]string{"gw.example.org": {"inner", "a"}, "inner": {"a"}})
}

func TestTheEmergencyFileIsNotReadForEachHost(t *testing.T) {
	s := siteWith(t, "hosts", staticHosts, "emergency", "b\n"+strings.Repeat("# a long file\n", 50_000))
	synctest.Test(t, func(*testing.T) {
		inv := s.load()
		time.Sleep(3 * time.Second)
		s.why(inv, hostA)
		spent := allocated(func() { s.why(inv, hostA) })
		if spent > 10_000 {
			t.Errorf("asking about one host took %d bytes", spent)
		}
		s.write("emergency", "a")
		s.equal(s.disabled(inv), hostA)
	})
}

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSpell(t *testing.T) {
	s := siteWith(t, "hosts", staticHosts+"db1.example.net\n[b]\ndb2.example.org")
	inv := s.load()
	for pattern, want := range map[string]string{
		"a": hostA, "A.example.org.": hostA, "192.0.2.1": hostA, "all:!db2": "all,!db2.example.org",
		"b": "b", "web:db*": "web:db*", "WEB": "WEB", "nope": "nope", "localhost": "localhost",
	} {
		got, err := inv.Spell(pattern)
		s.check(err)
		s.equal(got, want)
	}
	_, err := inv.Spell("db1")
	s.contains(fmt.Sprint(err), "db1 stands for 2 hosts; name one of db1.example.org, db1.example.net")
}

func TestOrigins(t *testing.T) {
	s := siteWith(t, "hosts", "[x]\na\nweb\n[y]\na", "more", "a\nb\n[disabled]\nc.example.org").serving("u1=web")
	s.listings = append(s.listings, listing.Listing{Status: listing.Status{Cloud: "rax", Region: "ORD", State: listing.Fresh}})
	s.equal(s.load().Origins(), map[string][]string{"cloud rax, region DFW": {"web"}, "cloud rax, region ORD": {}, "hosts": {"a"}, "more": {"a", "b"}})
}
