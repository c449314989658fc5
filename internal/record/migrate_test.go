package record

import (
	"slices"
	"testing"

	"bridge/internal/system/store"
)

func TestWhatEarlierReleasesSaidInWordsIsRead(t *testing.T) {
	const held, plain = `{"status": "would-change", "reason": "a dry run, since its puppet.conf sets noop"}`, `{"status": "changed", "reason": "left out 2 symlinks"}`
	var run Run
	var state State
	var line pendingLine
	for text, doc := range map[string]store.Document{
		`{"format": 1, "errors": ["the disk is full", "site.yaml did not run: no such file"], "hosts": [` + held + `,` + plain + `]}`: &run,
		`{"format": 1, "hosts": {"web": {"a": ` + held + `, "b": ` + plain + `, "c": null}}}`:                                         &state,
		`{"format": 1, "turn": ` + held + `}`: &line,
	} {
		if err := store.Decode("file", []byte(text), doc); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(run.NotRun, []string{"site.yaml"}) {
		t.Errorf("the playbooks that did not run are %q", run.NotRun)
	}
	got := []bool{run.Hosts[0].Held, run.Hosts[1].Held, state.Hosts["web"]["a"].Held, state.Hosts["web"]["b"].Held, line.Turn.Held}
	if want := []bool{true, false, true, false, true}; !slices.Equal(got, want) {
		t.Errorf("held: got %v, want %v", got, want)
	}
}
