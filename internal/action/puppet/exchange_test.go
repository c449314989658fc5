package puppet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// converge takes the steps of the bench's play in place of the compiler, and returns a line for each
// turn. The host lb collects files. Any other exports one that is named after it and its manifest,
// unless the manifest is called broken.
func (b *bench) converge() (turns []string) {
	b.play.Sharing, b.play.Live = &action.Sharing{}, func(*inventory.Host) bool { return true }
	steps, err := Engine{}.Load(b.t.Context(), b.play)
	must(b.t, err)
	must(b.t, steps(b.t.Context(), func(step action.Step) []runner.Outcome {
		play, plays := *b.play, b.play.Generation.ConfiguredPlays()
		play.MatchedPlay = plays[slices.IndexFunc(plays, func(p site.MatchedPlay) bool { return strings.HasPrefix(step.Name, p.Name) })]
		x, err := newExchange(&play)
		must(b.t, err)
		x.compileOnly = step.Gathers
		for _, h := range step.Hosts {
			manifest, c := strings.TrimSuffix(partOf(play.MatchedPlay), ".pp"), compiled{facts: []byte("{}")}
			var answer []byte
			if h.ID == "lb" {
				answer, err = x.answerer(h, &c.collected)(`{"type": "File"}`)
			} else {
				c.exports = []json.RawMessage{fmt.Appendf(nil, `{"type": "File", "title": "%s-of%s", "parameters": {}}`, h.ID, manifest)}
			}
			if err == nil && manifest != "broken" {
				must(b.t, x.store(&node{host: h}, c))
			}
			turns = append(turns, fmt.Sprint(h.ID, " ", regexp.MustCompile(`\w+-\w+`).FindAllString(string(answer), -1), " ", err))
		}
		return nil
	}))
	return turns
}

func newSharingBench(t *testing.T, settings, manifest, plays string) *bench {
	return newBench(t, "{code: envs/production, "+settings+"}", map[string]string{
		"hosts": "lb\nweb", "site.yaml": plays, "envs/production/manifests/site.pp": manifest,
		"envs/production/app.pp": "", "envs/production/next.pp": "", "envs/production/broken.pp": "",
	})
}

func TestEachManifestOfASourceIsGathered(t *testing.T) {
	const plays = `
- {name: first, hosts: lb, puppet: {}}
- {name: second, hosts: web, puppet: {}}
- {name: third, hosts: web, puppet: {manifest: next.pp, noop: true}}
- {name: fourth, hosts: web, puppet: {manifest: app.pp}}`
	for _, settings := range []string{"exports: {File: {from: web, to: lb}}", "compile: bastion"} {
		turns := newSharingBench(t, settings, "File <<| |>>", plays).converge()
		wantText(t, strings.Join(turns, "; "), "web [] <nil>; web [] <nil>; lb [web-of web-ofapp] <nil>")

		turns = newSharingBench(t, settings, "File <<| |>>", strings.Replace(plays, "app.pp", "broken.pp", 1)).converge()
		wantText(t, turns[len(turns)-1], "these hosts have never reported: web")
	}
}

func TestNoHostIsGatheredForCodeThatCollectsNothing(t *testing.T) {
	for manifest, settings := range map[string]string{"# File <<| |>>": "compile: bastion", "File <<| |>>": "compile: bastion, exports: {File: ignore}"} {
		if turns := newSharingBench(t, settings, manifest, "- {hosts: all, puppet: {}}").converge(); len(turns) != 2 {
			t.Errorf("%s with %s: got the turns %q", manifest, settings, turns)
		}
	}
}

func TestAMisspeltSourceEmptiesNothing(t *testing.T) {
	turns := newSharingBench(t, "exports: {File: {from: wbe, to: lb}}", "", "- {hosts: all, puppet: {}}").converge()
	wantText(t, turns[0], "lb", "takes them from wbe, which matches no host")
}
