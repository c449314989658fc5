package puppet

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/lab/contract"
	"bridge/runner"
)

var manifestName = regexp.MustCompile(`/code/(\w+)`)

// converge takes the steps of the bench's play, and returns a line for each turn.
// The host lb collects files. Any other exports one that is named after it and
// its manifest, unless the manifest is called broken.
func (b *bench) converge() (turns []string, bytesSent int) {
	b.play.Sharing, b.play.Live = &action.Sharing{}, func(*inventory.Host) bool { return true }
	steps, err := Engine{}.Load(b.t.Context(), b.play)
	must(b.t, err)
	must(b.t, steps(b.t.Context(), func(step action.Step) []runner.Outcome {
		for _, h := range step.Hosts {
			var titles []string
			s := &contract.Fake{Target: h, Reply: func(job remote.Job, _ io.Writer) (remote.Exit, error) {
				manifest, exports := manifestName.FindStringSubmatch(job.Command)[1], ""
				switch {
				case manifest == "broken":
					return remote.Exit{Code: 1}, nil
				case h.ID == "lb":
					answer, _ := job.Answer(`{"type": "File"}`)
					titles = regexp.MustCompile(`\w+-\w+`).FindAllString(string(answer), -1)
				default:
					exports = fmt.Sprintf(`{"type": "File", "title": "%s-%s", "parameters": {}}`, h.ID, manifest)
				}
				files, _ := json.Marshal(job.Files)
				bytesSent = len(job.Command) + len(files)
				return remote.Exit{Report: []byte("status: unchanged\x00" + `{"facts": {}, "exports": [` + exports + `]}`)}, nil
			}}
			result, err := step.Action.Apply(b.t.Context(), s)
			turns = append(turns, fmt.Sprint(h.ID, " ", result.Status, " ", titles, " ", err))
		}
		return nil
	}))
	return turns, bytesSent
}

func newSharingBench(t *testing.T, from, hosts, plays string) *bench {
	return newBench(t, "{code: envs/production, exports: {File: {from: '"+from+"', to: lb}}}", map[string]string{
		"hosts": hosts, "site.yaml": plays, "envs/production/app.pp": "", "envs/production/next.pp": "", "envs/production/broken.pp": "",
	})
}

func TestEachManifestOfASourceIsGathered(t *testing.T) {
	const plays = `
- {hosts: lb, puppet: {}}
- {hosts: web, puppet: {}}
- {hosts: web, puppet: {manifest: next.pp, noop: true}}
- {hosts: web, puppet: {manifest: app.pp}}`
	turns, _ := newSharingBench(t, "web", "lb\nweb", plays).converge()
	wantText(t, strings.Join(turns, "; "), "web unchanged [] <nil>; web unchanged [] <nil>; lb unchanged [web-manifests web-app] <nil>")

	turns, _ = newSharingBench(t, "web", "lb\nweb", strings.Replace(plays, "app.pp", "broken.pp", 1)).converge()
	wantText(t, turns[len(turns)-1], "these hosts have never reported: web")
}

func TestAMisspeltSourceEmptiesNothing(t *testing.T) {
	turns, _ := newSharingBench(t, "wbe", "lb\nweb", "- {hosts: all, puppet: {}}").converge()
	wantText(t, turns[0], "lb", "takes them from wbe, which matches no host")
}

func TestAHostThatCollectsNothingIsSentNoMoreInALargeFleet(t *testing.T) {
	_, small := newSharingBench(t, "web*", "lb\nweb01", "- {hosts: all, puppet: {}}").converge()
	turns, large := newSharingBench(t, "web*", "lb\nweb[01:20]", "- {hosts: all, puppet: {}}").converge()
	wantText(t, turns[20], "lb unchanged [web01-manifests ", " web20-manifests]")
	if small != large {
		t.Errorf("the last host was sent %d bytes among 2 hosts, and %d among 21", small, large)
	}
}
