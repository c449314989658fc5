package groups

import (
	"flag"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The properties are seeded, so a failure repeats. -rapid.seed tries other inputs.
func init() {
	if err := flag.Set("rapid.seed", "20261225"); err != nil {
		panic(err)
	}
}

func mustSelect(t rapid.TB, choose func(*Pattern) (Selection, error), text string) []string {
	p, err := ParsePattern(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	selected, err := choose(p)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return selected.Hosts
}

func sample() *Graph {
	g := New()
	for group, hosts := range map[string]string{"web": "web1 web2 web3", "v6": "::1 2001:db8::1", "db": "db db-2 db_3"} {
		for host := range strings.FieldsSeq(hosts) {
			g.AddHost(host, host)
			g.Join(host, group, "")
		}
	}
	return g
}

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"web[:1]":            "web1 web2",
		"web[1-2]":           "web2 web3",
		"web[1:-1]":          "web2 web3",
		"web[7:9]":           "",
		"w*[0]":              "web1",
		"db-[1:2]":           "db-2", // no group is called db-, so it is a range
		"db[-_]?":            "db-2 db_3",
		"web[^2]":            "web1 web3",
		"web::web1,":         "web1 web2 web3",
		"::1":                "::1",
		"v6:!::1":            "2001:db8::1",
		"2001:db8::1:web1":   "2001:db8::1 web1",
		"2001:db8:*":         "2001:db8::1",
		"db":                 "db",
		"db*:!db":            "",
		"web:&web1:&web*":    "web1",
		`~(?P<n>web)[12]\Z`:  "web1 web2",
		`~web\d{,1}[:3]`:     "web3",
		"localhost:!web":     "localhost",
		"~w|{:!web1":         "web2 web3",
		"local*":             "",
		"u*":                 "",
		"web\t!web2\n,!web3": "web1",
	} {
		if got := strings.Join(mustSelect(t, sample().Select, pattern), " "); got != want {
			t.Errorf("%q selects %q, want %q", pattern, got, want)
		}
	}
}

func TestPatternRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		" : ":                          "empty",
		"web:!":                        "not followed by a name",
		"web ! db":                     "not followed by a name",
		"web;db":                       "holds ';'",
		"web[0-9]+":                    "write ~web[0-9]+",
		"(web|db)":                     "looks like a regex",
		"{{ target }}":                 "template",
		"~":                            "not followed by a regex",
		"~a)(b":                        "not a valid regex",
		`~\p{L}`:                       "bad escape",
		"web[]x":                       "broken [class]",
		"a[01:100]b":                   "differ in length",
		"a[1:9:0]b":                    "not a range",
		"a[1:999]b[1:999]c":            "limit of 100000",
		"a[0:9223372036854775807]b":    "limit of 100000",
		"a[1:99999999999999999999999]": "not a range",
	} {
		if _, err := ParsePattern(pattern); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %q", pattern, err, want)
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	g := New()
	for i := 1; i <= MaxDepth; i++ {
		if err := g.AddChild(fmt.Sprint("g", i+1), fmt.Sprint("g", i), ""); (err != nil) != (i == MaxDepth) {
			t.Fatalf("at %d levels: %v", i+1, err)
		}
	}
}

// A model is a fleet as plain sets, with a Graph of the same.
type model struct {
	*Graph
	members map[string][]string
	hosts   []string
}

func drawModel(t *rapid.T) model {
	m := model{Graph: New(), members: map[string][]string{}}
	m.hosts = rapid.SliceOfNDistinct(rapid.StringMatching(`[a-c]{1,2}[0-3]\.(com|org)`), 1, 12, rapid.ID).Draw(t, "hosts")
	for _, host := range m.hosts {
		m.AddHost(host, host)
	}
	var earlier []string
	for _, group := range []string{"ga", "gb", "ag", "bg"} {
		m.AddGroup(group)
		m.members[group] = rapid.SliceOf(rapid.SampledFrom(m.hosts)).Draw(t, group)
		for _, host := range m.members[group] {
			m.Join(host, group, "")
		}
		for _, child := range earlier {
			if rapid.Bool().Draw(t, "nest") {
				if err := m.AddChild(group, child, ""); err != nil {
					t.Fatal(err)
				}
				m.members[group] = slices.Concat(m.members[group], m.members[child])
			}
		}
		earlier = append(earlier, group)
	}
	return m
}

func (m model) matches(term, host string) bool {
	for group, members := range m.members {
		if ok, _ := path.Match(term, group); ok && slices.Contains(members, host) {
			return true
		}
	}
	ok, _ := path.Match(term, host)
	return ok || term == All
}

func (m model) terms() *rapid.Generator[[]string] {
	term := rapid.OneOf(rapid.SampledFrom(m.hosts), rapid.StringMatching(`all|g[ab]|[ab]g|[a-cg]?\*([0-3]\*|\.org)?|\?[a-c]\*|\[[a-c]{2}\]\*`))
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "&"}).Draw(t, "op") + term.Draw(t, "term")
	}), 1, 5)
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

func TestSelectionIsSetAlgebra(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		terms := m.terms().Draw(t, "terms")
		want := filter(m.hosts, func(host string) bool {
			unions, in := 0, false
			for _, term := range terms {
				if hit := m.matches(strings.TrimLeft(term, "!&"), host); term[0] == '!' && hit || term[0] == '&' && !hit {
					return false
				} else if term[0] != '!' && term[0] != '&' {
					unions, in = unions+1, in || hit
				}
			}
			return in || unions == 0
		})
		pattern := ""
		for _, term := range rapid.Permutation(terms).Draw(t, "order") {
			pattern += term + rapid.SampledFrom([]string{",", ":", " ", " , "}).Draw(t, "separator")
		}
		if got := mustSelect(t, m.Select, pattern); !slices.Equal(sorted(got), sorted(want)) {
			t.Fatalf("%q selects %v, want %v", pattern, got, want)
		}
	})
}

func TestAnExclusionNeverReorders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		pattern, out := strings.Join(m.terms().Draw(t, "terms"), ":"), rapid.SampledFrom(m.hosts).Draw(t, "out")
		want := filter(mustSelect(t, m.Select, pattern), func(host string) bool { return host != out })
		if got := mustSelect(t, m.Select, "!"+out+":"+pattern); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAGenerousReadingMissesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		pattern := strings.Join(m.terms().Draw(t, "terms"), ",")
		generous := mustSelect(t, m.SelectGenerously, strings.ToUpper(strings.ReplaceAll(pattern, ",", ".,")))
		for _, host := range mustSelect(t, m.Select, pattern) {
			if !slices.Contains(generous, host) {
				t.Fatalf("%q loses %s", pattern, host)
			}
		}
	})
}

func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"web:&prod:!db[0:1]", `~(?:a|b)\d{1,2},`, "v6:!2001:db8::1", "w[01:03].x", "a , ! b", "192.0.2.0/24"} {
		f.Add(seed)
	}
	g := sample()
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePattern(text)
		if err != nil {
			return
		}
		for _, choose := range []func(*Pattern) (Selection, error){g.Select, g.SelectGenerously} {
			if selected, _ := choose(p); len(slices.Compact(sorted(selected.Hosts))) != len(selected.Hosts) {
				t.Errorf("a host is selected twice: %v", selected.Hosts)
			}
		}
		if again, err := ParsePattern(p.String() + ","); err != nil || again.String() != p.String() {
			t.Errorf("%q is written as %q, which reads as %v, %v", text, p, again, err)
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add("web web*:!web2 # note\r\ndb\t~db\\d")
	f.Add("plugin: yamlgroup\ngroups:\n  web: [web*, ^db]\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string, []byte) ([]Rule, error){ParseRules, ParseYAMLGroups} {
			rules, err := parse("file", []byte(text))
			if err != nil && !strings.HasPrefix(err.Error(), "file") {
				t.Errorf("the error does not name the file: %v", err)
			}
			for _, r := range rules {
				if err := CheckName(r.Group); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
