package host

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"bridge/internal/action/salt/trees"
	"bridge/internal/site/config"
	"bridge/runner"
)

// The lab tests get most shapes from Salt itself. These are the ones that it
// gives only when something is amiss.
func TestJudgeNeverTakesOddResultsForSuccess(t *testing.T) {
	const good = `{"test_|-a_|-a_|-nop": {"result": true, "changes": {}}}`
	for _, c := range []struct {
		local  string
		code   int
		status runner.Status
		reason string
	}{
		{good, 0, runner.Unchanged, ""},
		{good, 2, runner.Failed, "exited 2, though no state failed"},
		{`{"test_|-a_|-a_|-nop": {"result": false, "comment": ["one", "two"]}}`, 0, runner.Failed, "test.nop[a]: one two"},
		{`{"test_|-a_|-a_|-nop": {"result": false, "comment": "One or more requisite failed: b.c"}}`, 0, runner.Failed, "requisite failed"},
		{"", 0, runner.Failed, "exited 0 without a result"},
		{"{}", 0, runner.Failed, "ran no states"},
		{"[]", 0, runner.Failed, "ran no states"},
		{"null", 0, runner.Failed, "ran no states"},
		{"true", 0, runner.Failed, "ran no states"},
		{`{"error": {}}`, 0, runner.Failed, "error: "},
		{`{"result": true, "comment": "Job queued"}`, 0, runner.Failed, "Job queued"},
		{`{"result": "False", "comment": "Disabled"}`, 0, runner.Disabled, "state.disable highstate"},
		{`["Pillar failed to render:", "why"]`, 5, runner.Failed, "Pillar failed to render: why"},
		{`["bad; line 2\n\n---\nThe state file \"a\" is currently disabled\n---"]`, 1, runner.Failed, "bad; line 2"},
		{`["Oops: Traceback (most recent call last):\n  File \"x\"\nKeyError: 'k'\n"]`, 1, runner.Failed, "Oops: KeyError: 'k'"},
	} {
		o := &Outcome{code: c.code}
		if c.local != "" {
			o.Local = json.RawMessage(c.local)
		}
		if got, _ := judge(o, false); got.Status != c.status || !strings.Contains(got.Reason, c.reason) || (got.Reason == "") != (c.reason == "") {
			t.Errorf("%s with exit %d: got %s, %q; want %s, %q", c.local, c.code, got.Status, got.Reason, c.status, c.reason)
		}
	}
}

func TestLogShowsNestedDiffsOnlyOnRequest(t *testing.T) {
	_, states := judge(&Outcome{Local: json.RawMessage(
		`{"file_|-site_|-/srv_|-recurse": {"result": true, "__sls__": "web", "changes": {"/srv/a": {"diff": "-old\n+new\n", "mode": "0644"}}}}`)}, false)
	const head = "changed      file.recurse[site] in web\n    name: /srv\n    /srv/a:\n      diff:"
	for diff, want := range map[bool]string{true: "\n        -old\n        +new\n", false: " (shown with --diff)\n"} {
		var log strings.Builder
		if writeLog(&log, states, diff); log.String() != head+want+"      mode: 0644\n" {
			t.Errorf("with diff %v:\n%s", diff, &log)
		}
	}
}

func TestWhyAHostRanNoStates(t *testing.T) {
	c := Call{Pillar: &Pillar{}, Code: &trees.Code{FileRoots: config.Roots{{Name: "base", Dirs: []string{"a"}}, {Name: "dev", Dirs: []string{"b"}}}}}
	for report, want := range map[string]string{
		`{}`:                     "in Salt's words",
		`{"no_top_match": true}`: "no top file matches this host; ",
		`{"no_top_match": true, "minion": {"settings": {"saltenv": "dev"}}}`: "its minion config has saltenv: dev, and in that environment no top file",
		`{"minion": {"settings": {"saltenv": "dev"}}}`:                       "in Salt's words",
		`{"minion": {"settings": {"saltenv": "lost"}}}`:                      "its minion config has saltenv: lost, and salt.file_roots has only base, dev",
	} {
		o := &Outcome{Local: json.RawMessage(`{"` + noStates + `": {"result": false, "comment": "in Salt's words"}}`)}
		if err := json.Unmarshal([]byte(report), o); err != nil {
			t.Fatal(err)
		}
		if got := c.Judge(o, io.Discard); got.Status != runner.Failed || got.Compiled || !strings.HasPrefix(got.Reason, want) {
			t.Errorf("%s: got %+v, want %s", report, got, want)
		}
	}
}

func TestAHostsOwnTestSettingHoldsIt(t *testing.T) {
	local := json.RawMessage(`{"test_|-a_|-a_|-nop": {"result": true, "changes": {"a": 1}}}`)
	for held, want := range map[string]runner.Status{"": runner.Changed, "its pillar": runner.WouldChange} {
		if got := (Call{}).Judge(&Outcome{Local: local, Held: held}, io.Discard); got.Status != want || got.Held != (held != "") {
			t.Errorf("with test set in %q: got %+v", held, got)
		}
	}
}
