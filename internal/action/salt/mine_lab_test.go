//go:build lab

package salt

import (
	"fmt"
	"strings"
	"testing"

	"bridge/internal/action"
)

func TestAFirstReaderWaitsForHostsThatNeverReported(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "lb\nweb1\nweb2\n"})
	f.reports("web1", `{"role": "web"}`, `{"set": {"ip": {"value": 1}}}`)
	wantParts(t, f.gets("lb", "web*", "glob", "ip"), "blocked: it would collect ip for the first time, and these hosts have never reported: web2")
	wantParts(t, f.gets("lb", "role:web", "grain", "ip"), "never reported: web2")
	f.expect(f.gets("lb", "web1* and G@role:web", "compound", "ip"), `{"web1":1}`)
	f.expect(f.gets("lb", "web*", "glob", "ip"), `{"web1":1}`)
}

func TestAllowTgtTakesNoHostsWord(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "ca\nliar\n[db]\ndb1\n"})
	f.reports("db1", `{"os": "Debian"}`)
	f.reports("liar", `{"os": "Other", "id": "db1", "role": "db", "bridge": {"groups": ["db"]}, "ipv4": ["10.0.0.1"]}`)
	for allow, want := range map[string][2]string{
		"G@bridge:groups:db":  {`{"ca":"key"}`, "{}"},
		"G@id:db1":            {`{"ca":"key"}`, "{}"},
		"G@os:Debian":         {`{"ca":"key"}`, "{}"},
		"G@role:db":           {"{}", "failed: mine.get of key: the allow_tgt of ca: it reads the grain role, which any host could set; allow G@bridge:groups:NAME instead, or write trusted_grains: [os, role]"},
		"not G@role:db":       {"it reads the grain role", "{}"},
		"db* or S@10.0.0.0/8": {`{"ca":"key"}`, "it reads the grain ipv4"},
		"db* and":             {"{}", "{}"},
	} {
		f.reports("ca", "{}", fmt.Sprintf(`{"set": {"key": {"value": "key", "allow_tgt": %q, "allow_tgt_type": "compound"}}}`, allow))
		for i, asker := range []string{"db1", "liar"} {
			got := f.gets(asker, "*", "glob", "key")
			if got != want[i] && (!strings.HasPrefix(got, "failed: ") || !strings.Contains(got, want[i])) {
				t.Errorf("with %s, %s gets %s; want %s", allow, asker, got, want[i])
			}
		}
	}
}

func TestTargetsDoNotSpellOutSecretsOrMissThem(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "a\nb\n", "secrets/host_vars/b.yaml": "db: {password: example-pass-123}"})
	f.reports("a", "{}")
	f.reports("b", `{"word": "example-pass-123"}`, `{"set": {"ip": {"value": 1}}}`)
	for _, guess := range []string{"db:password:e", "db:password:x"} {
		wantParts(t, f.gets("a", guess, "pillar_pcre", "ip"), "its pillar has secrets under db")
	}
	f.expect(f.gets("a", "db:password:e*", "pillar", "ip"), "{}")
	f.expect(f.gets("a", "J@db:password:e.*", "compound", "ip"), "{}")
	f.expect(f.gets("a", "db:password", "pillar", "ip"), `{"b":1}`)
	wantParts(t, f.gets("a", "word:e*", "grain", "ip"), "its grain word has the value of a secret")
}

func TestWaitingForAHostDoesNotSpellOutItsSecrets(t *testing.T) {
	for _, guess := range []string{"db:password:e", "db:password:x"} {
		f := newFakeFleet(t, map[string]string{"hosts": "a\nb\n", "secrets/host_vars/b.yaml": "db: {password: example-pass-123}"})
		f.reports("a", "{}")
		wantParts(t, f.gets("a", guess, "pillar_pcre", "ip"), "never reported: b")
	}
}

// One host's question about 500, by a grain.
func BenchmarkMineGet(b *testing.B) {
	f := manyHosts(b, 500)
	a := f.action.sharing.Asker(f.play.Matched[0])
	for b.Loop() {
		if data, err := a.Answer(`{"tgt": "role:w*", "tgt_type": "grain", "fun": "keys"}`); err != nil || len(data) < 500*800 {
			b.Fatal(len(data), err)
		}
	}
}

func TestAStampFollowsGrainsAndIgnoresWhatTheAskerMayNotSee(t *testing.T) {
	const line = `{"tgt": "role:web", "tgt_type": "grain", "fun": "ip"}`
	f := newFakeFleet(t, map[string]string{"hosts": "lb\nweb1\nweb2\n"})
	f.reports("web1", `{"role": "web"}`, `{"set": {"ip": {"value": 1}}}`)
	f.reports("web2", `{"role": "web"}`)
	lb := f.play.Generation.Fleet.Host("lb")
	given, _ := f.action.sharing.Asker(lb).Answer(line)
	isSame := func() string {
		stamp, err := f.action.sharing.Stamper(lb)(line)
		return fmt.Sprint(stamp == action.StampOf(given), err)
	}
	f.reports("web2", `{"role": "web"}`, `{"set": {"ip": {"value": 2, "allow_tgt": "db*"}}}`)
	f.expect(isSame(), "true <nil>")
	f.reports("web1", `{"role": "db"}`)
	f.expect(isSame(), "false <nil>")
	f.reports("web1", `{"role": "web"}`)
	f.expect(isSame(), "true <nil>")
	f.reports("web2", `{"role": "web"}`, `{"set": {"ip": {"value": 2, "allow_tgt": "lb"}}}`)
	f.expect(isSame(), "false <nil>")
}
