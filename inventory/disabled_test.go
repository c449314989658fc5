package inventory

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const staticHosts = `[web]
a.example.org ansible_host=192.0.2.1 uuid=db000000-0000-4000-8000-000000000001
b.example.org ansible_host=2001:db8::2
[db]
db1.example.org
db2.example.org
[canary]
a.example.org
`

const (
	hostA   = "a.example.org"
	hostB   = "b.example.org"
	bothDBs = "db1.example.org db2.example.org"
)

func TestMain(m *testing.M) {
	settleTime = 0 // TestAHalfWrittenFileReleasesNoHost has its own
	os.Exit(m.Run())
}

func TestEmergencySpellings(t *testing.T) {
	for text, want := range map[string]string{
		"a":                                     hostA,
		"A.Example.ORG.":                        hostA,
		"DB000000-0000-4000-8000-000000000001":  hostA,
		"192.0.2.0/24":                          hostA,
		"192.0.2.*":                             hostA,
		"2001:DB8:0::2":                         hostB,
		"[2001:db8::2]:22":                      hostB,
		"a.example.org:22 ansible_user='x y'":   hostA,
		"db*":                                   bothDBs, // and not the UUID that starts with db
		"db?":                                   bothDBs,
		"db[1:2].example.org":                   bothDBs,
		"db[1-2]":                               bothDBs,
		`~DB\d\.example\.org\.$`:                bothDBs,
		"web:!canary":                           hostB,
		"a, b":                                  hostA + " " + hostB,
		"localhost":                             "localhost",
		"127.0.0.1":                             "localhost",
		"[Disabled]\n\t\"a\"  \n":               hostA,
		"[disabeld]\na":                         hostA,
		"[disabled:vars]\nwhy=x\na":             hostA,
		"[disabled]\r- a\r":                     hostA,
		"[disabled:children]\nfix\n[fix]\na":    hostA,
		"[canary]\n[disabled:children]\ncanary": hostA,
		"[disabled:children]\nCanary":           hostA,
		"\xff\xfea\x00\n\x00":                   hostA,
		"a # caf\xe9":                           hostA,
		"- a\n- b":                              hostA + " " + hostB,
		`["a", "b"]`:                            hostA + " " + hostB,
		"a.example.org: bad disk":               hostA,
		"- {name: a, reason: disk}":             hostA,
		"disabled: a":                           hostA,
		"disabled:\n  a.example.org:":           hostA,
		"disabled:\n  host: [a]":                hostA,
		"disabled:\n  hosts:\n    a\n    b":     hostA + " " + hostB,
		"disabled:\n  hosts:\n    a:\n      b:": hostA + " " + hostB,
		"all: {children: {disabled: {hosts: {a: }}}}":                                     hostA,
		"all: {children: {disabled: {children: {fix: {hosts: {a: }}}}}}":                  hostA,
		"plugin: yamlgroup\ngroups: {disabled: ['^DB']}":                                  bothDBs,
		"plugin: constructed\ngroups: {disabled: inventory_hostname == 'A.example.org.'}": hostA,
		"": "", "# a\n; b\n[disabled]": "", "disabled:\n  hosts: {}": "",
	} {
		t.Run(text, func(t *testing.T) {
			s := siteWith(t, "hosts", staticHosts, "emergency", text)
			inv := s.load()
			s.equal(s.disabled(inv), want)
			s.equal(len(inv.Hosts()), 4)
			s.equal(s.warned(), "")
		})
	}
}

func TestEmergencyRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`db\d+`:                     `emergency:1: db\d+ looks like a regex`,
		"\n~db(":                    "emergency:2: db( is not a valid regex",
		"!a":                        "names no host to disable",
		"[disabled\na":              "not a section header",
		"[disabled] a.example.org":  "not a section header",
		"[disabled]a.example.org":   "not a section header",
		"[disabled:child]\ncanary":  "no kind of section",
		"[a.example.org]":           "remove the brackets",
		"root@a.example.org":        `holds '@'`,
		"a.example.org\u200b":       `holds '\u200b'`,
		"“a.example.org”":           `holds '“'`,
		"db[1.example.org":          "unpaired [",
		"db[1:99999999].x":          "limit of 100000",
		"disabled:\n\t- a":          "a tab in the indentation",
		"disabled:\n  - !a":         "for a tag",
		"$ANSIBLE_VAULT;1.1;AES256": "ansible-vault",
	} {
		t.Run(text, func(t *testing.T) {
			s := siteWith(t, "hosts", staticHosts, "emergency", text)
			_, err := s.try()
			s.contains(fmt.Sprint(err), want)
		})
	}
}

func TestSourcesThatDisable(t *testing.T) {
	for _, c := range []struct{ file, text, want, warning, refusal string }{
		{file: "x", text: "[disabled]\nA.example.org.", want: hostA},
		{file: "x", text: "[Emergency]\ncanary", want: hostA},
		{file: "x", text: "[disabled]\n~db\\d", want: bothDBs},
		{file: "x", text: "[disabled:children]\nCANARY", want: hostA},
		{file: "x", text: "[old]\ndb*\n[disabled:children]\nold", want: bothDBs},
		{file: "x", text: "[disabled]\nc.example.org", want: "c.example.org", warning: `x:2: in group disabled, "c.example.org" matches no host or group; did you mean`},
		{file: "x", text: "[disabled]\ndb\\d", refusal: "x:2: db\\d looks like a regex"},
		{file: "x", text: "[disabled:children]\ncanery", refusal: `x:2: no source defines a group "canery"; did you mean "canary"?`},
		{file: "x", text: "disabled: {children: {canery: }}", refusal: `no source defines a group "canery"`},
		{file: "x", text: "disabled: {children: {canary: }}", want: hostA},
		{file: "x", text: "plugin: yamlgroup\ngroups: {disabled: [DB*, canary]}", want: hostA + " " + bothDBs},
		{file: "x", text: "plugin: yamlgroup\ngroups: {disabled: ['db\\d']}", refusal: `write ^db\d`},
		{file: "x", text: "plugin: constructed\ngroups: {disabled: inventory_hostname.startswith('DB')}", want: bothDBs},
		{file: "x", text: "plugin: constructed\ngroups: {disabled: retired}", warning: "x:2: the condition of group disabled matches no host"},
		{file: "x", text: "plugin: constructed\ngroups: {disabled: inventory_hostname > 3}", refusal: "cannot compare text with a whole number"},
		{file: "groups.txt", text: "old DB*\ndisabled old", want: bothDBs},
		{file: "Rules.TXT", text: "disabled\tdb*  # old\r\n", want: bothDBs},
		{file: "groups.txt", text: "old db\\d\ndisabled old", refusal: `groups.txt:1: db\d looks like a regex`},
		{file: "groups.txt", text: "other db\\d:a*", warning: `groups.txt:1: db\d looks like a regex`},
		{file: "groups.txt", text: "disabled gone*:192.0.2.1", want: hostA, warning: `groups.txt:1: in group disabled, "gone*" matches no host`},
	} {
		for _, order := range [][]string{{"hosts", staticHosts, c.file, c.text}, {c.file, c.text, "hosts", staticHosts}} {
			t.Run(c.text+" after "+order[0], func(t *testing.T) {
				s := siteWith(t, order...)
				inv, err := s.try()
				if c.refusal != "" {
					s.contains(fmt.Sprint(err), c.refusal)
					return
				}
				s.check(err)
				s.equal(s.disabled(inv), c.want)
				s.contains(s.warned(), c.warning)
				s.equal(s.warned() == "", c.warning == "")
			})
		}
	}
}

func TestTheEmergencyFileIsReadOnEveryCall(t *testing.T) {
	s := siteWith(t, "hosts", staticHosts, "emergency", "b # bad disk\n")
	inv := s.load()
	d, err := inv.Disabling(inv.Host(hostB))
	s.check(err)
	s.equal(d, &Disabling{Source: "emergency:1", Reason: "bad disk"})

	s.write("emergency", "a # bad disk\n") // of the same size, within the same tick of the clock
	s.equal(s.disabled(inv), hostA)

	s.check(os.Remove("emergency"))
	_, err = inv.Disabled(inv.Host(hostB))
	s.contains(fmt.Sprint(err), "cannot read the emergency file")

	s.write("emergency", "")
	s.equal(s.disabled(inv), hostA)
	next, err := inv.Reload()
	s.check(err)
	s.equal(s.disabled(next), hostA)
	s.equal(s.disabled(s.load()), "") // the next run believes it
}

func TestAHalfWrittenFileReleasesNoHost(t *testing.T) {
	const whole = "[disabled]\na\nb\n"
	defer func(d time.Duration) { settleTime = d }(settleTime)
	settleTime = time.Second
	for name, half := range map[string]string{"empty": "", "cut short": "[disabled]\na\n", "cut in a header": "[disab", "moved away": "-"} {
		t.Run(name, func(t *testing.T) {
			s := siteWith(t, "hosts", staticHosts, "emergency", whole)
			synctest.Test(t, func(*testing.T) {
				inv := s.load()
				s.write("emergency", half)
				if half == "-" {
					s.check(os.Remove("emergency"))
				}
				time.AfterFunc(settleTime/2, func() { s.write("emergency", whole) })
				s.equal(s.disabled(inv), hostA+" "+hostB)

				s.write("emergency", "[disabled]\na\n")
				s.equal(s.disabled(inv), hostA)
			})
		})
	}
}

var note = Note{Reason: "disk\nswap: #4", By: "alice", Since: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}

const stamp = "  # disabled 2026-01-02T03:04:05Z by alice: disk swap: #4"

func TestDisableAndEnableKeepTheLayout(t *testing.T) {
	for _, c := range []struct{ file, before, after, finally string }{
		{"emergency", "# top\n[disabled]\nb # old\n\n# end\n[disabled:vars]\nk=1\n", "# top\n[disabled]\nb # old\nA\n\n# end\n[disabled:vars]\nk=1\n", ""},
		{"emergency", "[disabled]\r\nb\r\n", "[disabled]\r\nb\r\nA\r\n", ""},
		{"emergency", "b", "b\n[disabled]\nA\n", "b\n[disabled]\n"},
		{"emergency.yaml", "# top\n", "# top\ndisabled:\n  hosts:\n    A:\n", "# top\ndisabled:\n  hosts:\n"},
		{"emergency.yaml", "disabled:\n    hosts:\n\n        # why\n        b: {k: 1}\n", "disabled:\n    hosts:\n        A:\n\n        # why\n        b: {k: 1}\n", ""},
		{"emergency.yaml", "disabled:\n  hosts: {} # none\n", "disabled:\n  hosts: # none\n    A:\n", "disabled:\n  hosts: # none\n"},
		{"emergency.yaml", "disabled:\n- b\n", "disabled:\n- A\n- b\n", ""},
		{"emergency.yaml", "- b\n", "- b\n- A\n", ""},
		{"emergency.yaml", "all:\n  children:\n    disabled:\n      children:\n        db:\n", "all:\n  children:\n    disabled:\n      hosts:\n        A:\n      children:\n        db:\n", "all:\n  children:\n    disabled:\n      hosts:\n      children:\n        db:\n"},
		{"emergency.yaml", "plugin: yamlgroup\ngroups:\n  disabled:\n    - b\n", "plugin: yamlgroup\ngroups:\n  disabled:\n    - A\n    - b\n", ""},
		{"emergency.yaml", "# top\ndisabled: [b]\n", "# top\ndisabled:\n  - A\n  - b\n", "# top\ndisabled:\n  - b\n"},
		{"emergency.yaml", "disabled: b\n", "disabled: b\n#bridge-disable A\n", ""},
	} {
		t.Run(c.before, func(t *testing.T) {
			s := siteWith(t, "hosts", staticHosts, c.file, c.before)
			s.check(os.Chmod(c.file, 0o660))
			inv := s.load()
			text := func() string {
				data, err := os.ReadFile(c.file)
				s.check(err)
				return string(data)
			}
			for range 2 {
				_, err := inv.Disable("192.0.2.1", note)
				s.check(err)
				s.equal(text(), strings.NewReplacer("A:", hostA+":"+stamp, "A", hostA+stamp).Replace(c.after))
			}
			d, err := inv.Disabling(inv.Host(hostA))
			s.check(err)
			s.equal(Note{d.Reason, d.By, d.Since}, Note{"disk swap: #4", note.By, note.Since})

			_, err = inv.Enable("A")
			s.check(err)
			if c.finally == "" {
				c.finally = c.before
			}
			s.equal(text(), c.finally)
			info, err := os.Stat(c.file)
			s.check(err)
			s.equal(info.Mode(), os.FileMode(0o660))
		})
	}
}

func TestEnableReleasesNoOtherHost(t *testing.T) {
	s := siteWith(t, "hosts", staticHosts, "emergency", "db*\ngone.example.org\n")
	inv := s.load()
	_, err := inv.Enable("db1")
	s.contains(fmt.Sprint(err), "emergency:1: db* disables other hosts too")
	s.equal(s.disabled(inv), bothDBs)
	_, err = inv.Enable("gone.example.org")
	s.check(err)

	s.write("emergency", "disabled: [a, b]\n")
	_, err = inv.Enable("a")
	s.check(err)
	s.equal(s.disabled(inv), hostB)
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	s := siteWith(t, "hosts", "h[1:12].example.org", "emergency.real", "[disabled]\n")
	s.check(os.Symlink("emergency.real", "link"))
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			if err := DisableUnchecked("link", fmt.Sprintf("h%d.example.org", i+1), note); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	s.equal(len(strings.Fields(s.disabled(s.load()))), 12)
}
