package run

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/lab/contract"
	"bridge/playbooks"
	"bridge/runner"
)

func TestWhatACommandMakesOfItsHost(t *testing.T) {
	for name, c := range map[string]struct {
		engine         Engine
		play           playbooks.Play
		noop, local    bool
		code           int
		want, wantSent string
	}{
		"it succeeds":          {want: "changed, locked", wantSent: `bridge_value0=web1; echo "${bridge_value0}"`},
		"it fails":             {code: 127, want: "failed exit status 127: 1: nope: not found, locked", wantSent: "bridge_value0"},
		"a dry run":            {noop: true, want: "skipped a command does not run under --noop unless it is read_only, locked"},
		"it is read_only":      {noop: true, play: playbooks.Play{ReadOnly: true}, want: "unchanged, locked", wantSent: "bridge_value0"},
		"read_only, localhost": {local: true, play: playbooks.Play{ReadOnly: true}, want: "unchanged, unlocked", wantSent: "bridge_value0"},
		"it is exec's":         {engine: Engine{AdHoc: true}, want: "changed, unlocked", wantSent: "echo {{ inventory_hostname }}"},
	} {
		h := &inventory.Host{ID: "web1", Name: "web1", Local: c.local}
		c.play.Action = &playbooks.Run{Command: "echo {{ inventory_hostname }}"}
		play := &action.BoundPlay{MatchedPlay: site.MatchedPlay{Play: c.play, Matched: []*inventory.Host{h}}, Settings: action.Settings{Noop: c.noop}}
		sent, got := "", ""
		session := &contract.Fake{Target: h, Reply: func(job remote.Job, output io.Writer) (remote.Exit, error) {
			sent = job.Command
			fmt.Fprintln(output, "/run/bridge/jobs/ABC/command: 1: nope: not found")
			return remote.Exit{Code: c.code}, nil
		}}
		steps, err := c.engine.Load(t.Context(), play)
		if err != nil {
			t.Fatal(err)
		}
		err = steps(t.Context(), func(step action.Step) []runner.Outcome {
			result, err := step.Action.Apply(t.Context(), session)
			if err != nil {
				t.Fatal(err)
			}
			got = strings.TrimSpace(string(result.Status)+" "+result.Reason) + map[bool]string{false: ", locked", true: ", unlocked"}[step.Unlocked]
			return nil
		})
		if err != nil || got != c.want || !strings.HasPrefix(sent, c.wantSent) || (sent == "") != (c.wantSent == "") {
			t.Errorf("%s: got %q after sending %q (%v)", name, got, sent, err)
		}
	}
}
