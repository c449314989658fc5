package puppet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"bridge/internal/action"
	"bridge/internal/site"
)

func (b *bench) exchange() *exchange {
	x, err := newExchange(b.play)
	must(b.t, err)
	return x
}

func (x *exchange) exportFiles(t *testing.T, host string, titles ...string) {
	c := compiled{facts: []byte("{}")}
	for _, title := range titles {
		c.exports = append(c.exports, json.RawMessage(fmt.Sprintf(`{"type": "File", "title": %q, "tags": ["of-%s"], "parameters": {"owner": %[2]q}}`, title, host)))
	}
	must(t, x.store(&node{host: x.gen.Fleet.Host(host)}, c))
}

func TestAStampChangesWithWhatOthersExport(t *testing.T) {
	const question = `{"type": "File"}`
	b := newSharingBench(t, "compile: bastion", "", "- {hosts: all, puppet: {}}")
	x := b.exchange()
	lb := x.gen.Fleet.Host("lb")
	x.exportFiles(t, "web", "a")
	answer, err := x.answerer(lb, new([]string))(question)
	must(t, err)
	for _, c := range []struct {
		host   string
		titles []string
		same   bool
	}{{"web", []string{"a"}, true}, {"lb", []string{"own"}, true}, {"web", []string{"a", "b"}, false}, {"web", nil, false}, {"web", []string{"a"}, true}} {
		x.exportFiles(t, c.host, c.titles...)
		stamp, err := x.stamper(lb)(question)
		must(t, err)
		if same := stamp == action.StampOf(answer); same != c.same {
			t.Errorf("after %s exported %v, that the stamp is the same is %t", c.host, c.titles, same)
		}
	}
}

func TestAFilterFindsExportsFromBeforeAndAfterTheFirstQuestion(t *testing.T) {
	for filter, want := range map[string]string{
		`["tag", "==", "OF-web"]`: "[a b]", `["title", "==", "b"]`: "[b]", `["owner", "==", "web"]`: "[a b]", `["title", "!=", "b"]`: "[a]", `["tag", "==", "of-lb"]`: "[]",
		`[["title", "==", "x"], "or", ["title", "==", "a"]]`: "[a]", `[["title", "!=", "a"], "and", ["owner", "==", "web"]]`: "[b]",
	} {
		b := newSharingBench(t, "compile: bastion", "", "- {hosts: all, puppet: {}}")
		expect := func(x *exchange, want string) {
			answer, err := x.preview(x.gen.Fleet.Host("lb"), `{"type": "File", "filter": `+filter+`}`)
			must(t, err)
			if got := fmt.Sprint(regexp.MustCompile(`\b[ab]\b`).FindAllString(string(answer), -1)); got != want {
				t.Errorf("%s found %s, want %s", filter, answer, want)
			}
		}
		x := b.exchange()
		expect(x, "[]")
		x.exportFiles(t, "web", "a", "b")
		expect(x, want)
		b.reopen()
		expect(b.exchange(), want)
	}
}

// reopen reads the site afresh, as the next command would.
func (b *bench) reopen() {
	gen, err := site.Open(b.t.Context(), b.play.Generation.Config, site.Options{Warn: func(string) {}})
	must(b.t, err)
	b.t.Cleanup(gen.Close)
	play := gen.ConfiguredPlays()[0]
	b.play = &action.BoundPlay{MatchedPlay: play, Generation: gen, Targets: play.Matched}
}
