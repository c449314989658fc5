package groups

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestSaltTargetsAreRefused(t *testing.T) {
	for target, want := range map[string]string{
		"web* and not db*":        "write 'web*:!db*'",
		"web* AND prod":           "write 'web*:&prod'",
		"web* or db*":             "write 'web*:db*'",
		"not db*":                 "write 'all:!db*'",
		"web* and":                "write 'web*'",
		"L@a,b and not L@c,d":     "write 'a:b:!c:!d'",
		`E@web\d+`:                `write '~web\d+'`,
		"G@os:Debian":             `write 'all' --where 'grains.os == "Debian"'`,
		"web* and not G@os:Arch":  `write 'web*' --where 'grains.os != "Arch"'`,
		"a or b and c":            "A:!B for A and not B",
		"( a or b ) and not c":    "A:!B for A and not B",
		"web*,I@role:db":          "A:!B for A and not B",
		"web*:canary and not db*": "write 'web*:canary:!db*'",
	} {
		if _, err := ParsePattern(target); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", target, err, want)
		}
	}
	for _, pattern := range []string{"or", "wa,or", "wa, or", "or, wa", "wa:or:ca", "android notary"} {
		if _, err := ParsePattern(pattern); err != nil {
			t.Error(err)
		}
	}
}

func TestASuggestedRegexWorks(t *testing.T) {
	suggestion := regexp.MustCompile(`; write (\S+)`)
	for text, host := range map[string]string{
		`backup\d+.*\ci\.openstack\.org`: "backup01.ord.rax.ci.openstack.org",
		`^web\d+$`:                       "web1",
		`web\d+\example\.org`:            "web1.example.org",
		`web(\d+`:                        "",
		`+web\d`:                         "",
	} {
		_, err := ParsePattern(text)
		m := suggestion.FindStringSubmatch(fmt.Sprint(err))
		if m == nil || host == "" {
			if m != nil || host != "" || !strings.Contains(fmt.Sprint(err), "is not a valid regex") {
				t.Errorf("%s gives %v", text, err)
			}
			continue
		}
		p, err := ParsePattern(m[1])
		if err != nil {
			t.Fatal(err)
		}
		g := New()
		g.AddHost(host, host)
		if selected, err := g.Select(p); err != nil || len(selected.Hosts) != 1 {
			t.Errorf("%s does not match %s: %v", m[1], host, err)
		}
	}
}

func TestAYAMLGroupEntryMayEndInAColon(t *testing.T) {
	rules, err := ParseYAMLGroups("f", []byte("plugin: yamlgroup\ngroups:\n  db:\n    - db1.example.org:\n"))
	if err != nil || fmt.Sprint(rules[len(rules)-1].Pattern) != "db1.example.org" {
		t.Errorf("got %v, %v", rules, err)
	}
}
